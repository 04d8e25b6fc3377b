// The stages that treat a frame as waves in distance and time.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/spectra/spectra.hpp"
#include "pipeline/stage.hpp"

namespace framepipe {
namespace {

class FkFilter final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("velocities", velocities_, "Four rising speeds: the corners of the trapezoid that passes.")
        .required()
        .at_least(0)
        .unit("m/s");
    options.add("reject", reject_, "Remove those speeds instead of keeping them.");
  }

  void plan(Chain& chain) const override {
    chain.require_real();
    const std::vector<double>& given = velocities_.values;
    if (given.size() != 4 || !std::is_sorted(given.begin(), given.end()) || given.front() == given.back()) {
      throw OptionError("velocities", "velocities must be four speeds in rising order, such as [300, 500, 4000, 6000]");
    }
    require_unit(chain, Role::sample, "s");
    require_unit(chain, Role::vector, "m");
    const double per_speed = std::abs(chain.step(Role::sample) / chain.step(Role::vector));
    std::array<double, 4> speeds{};
    std::transform(given.begin(), given.end(), speeds.begin(), [&](double speed) { return speed * per_speed; });
    require_some_speeds(chain.array().shape, per_speed);
    chain.add(fan_filter(chain.array(), speeds, reject_));
  }

 private:
  static void require_unit(const Chain& chain, Role role, const char* wanted) {
    const std::string& unit = chain.signal().axes[role].unit;
    if (unit.empty() || unit == wanted) return;
    throw OptionError("velocities",
                      fmt::format("speeds need the {0} axis in {1}, but it is in {2}; give input.{0}_step in {1}, "
                                  "or put fk_filter before the stage that changed that axis",
                                  name_of(role), wanted, unit));
  }

  /// `per_speed` turns a speed into vectors per sample.
  void require_some_speeds(const Shape& shape, double per_speed) const {
    for (const Role role : {Role::vector, Role::sample}) {
      if (shape[role] > 1) continue;
      throw TooShort(
          role, "",
          fmt::format("a frame of one {0} shows no speeds; check input.axes, and give it several {0}s", name_of(role)));
    }
    const double per_bin = static_cast<double>(shape.vector) / static_cast<double>(shape.sample) / per_speed;
    const Index wavenumbers = shape.vector / 2;
    const Index frequencies = shape.sample / 2;
    const double slowest = per_bin / static_cast<double>(wavenumbers);
    const double fastest = per_bin * static_cast<double>(frequencies);
    const bool too_slow = velocities_.values.back() < slowest;
    if (reject_ || !(too_slow || velocities_.values.front() > fastest)) return;
    const std::string message = fmt::format(
        "nothing would pass: a frame of {} x {} (vectors x samples) holds only speeds from {:.4g} to {:.4g}; check "
        "velocities and input.vector_step",
        shape.vector, shape.sample, slowest, fastest);
    throw TooShort(too_slow ? Role::sample : Role::vector, "velocities", message);
  }

  Numbers velocities_;
  bool reject_ = false;
};

}  // namespace

std::vector<StageInfo> wavefield_stages() {
  return {
      {"fk_filter", StageGroup::arrays, "Keeps or removes waves by their apparent speed across the vectors.",
       "Each frame's 2-D spectrum times `numpy.interp(abs(f / k), velocities, [0, 1, 1, 0])`, which is 0 at k = 0; "
       "with `reject`, times 1 minus that.",
       maker<FkFilter>()},
  };
}

}  // namespace framepipe
