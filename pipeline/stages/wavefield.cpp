// The stages that treat a frame as waves in distance and time.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/sites.hpp"
#include "kernels/spectra/dispersion.hpp"
#include "kernels/spectra/fan_filter.hpp"
#include "kernels/spectra/migration.hpp"
#include "pipeline/stage.hpp"
#include "pipeline/stages/transform_axes.hpp"

namespace framepipe {
namespace {

/// `option` is the one that gives speeds.
void require_unit(const Chain& chain, const char* option, Role role, const char* wanted) {
  const std::string& unit = chain.signal().axes[role].unit;
  if (unit.empty() || unit == wanted) return;
  throw OptionError(option,
                    fmt::format("speeds need the {0} axis in {1}, but it is in {2}; give input.{0}_step in {1}, "
                                "or put this stage before the one that changed that axis",
                                name_of(role), wanted, unit));
}

/// Refuses what is no real frame of waves in time.
void require_waves(const Chain& chain, const char* option) {
  chain.require_real();
  require_unit(chain, option, Role::sample, "s");
  for (const Role role : {Role::vector, Role::sample}) {
    if (chain.array().shape[role] > 1) continue;
    throw TooShort(
        role, "",
        fmt::format("a frame of one {0} shows no speeds; check input.axes, and give it several {0}s", name_of(role)));
  }
}

/// Turns a speed into vectors per sample. It is negative if one of the axes falls.
double steps_per_speed(const Chain& chain, const char* option) {
  require_unit(chain, option, Role::vector, "m");
  return chain.step(Role::sample) / chain.step(Role::vector);
}

class FkFilter final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("velocities", velocities_, "Four rising speeds: the corners of the trapezoid that passes.")
        .required()
        .at_least(0)
        .unit("m/s");
    options.add("reject", reject_, "Remove those speeds instead of keeping them.");
    options
        .choice("direction", direction_, {"both", "up", "down"},
                "Only the waves that travel to larger coordinates (up), or to smaller ones.")
        .defaults_to("both");
    options.add("pad", pad_, "Zeros after each frame, as [vectors, samples], so that its edges do not wrap around.")
        .at_least(0)
        .defaults_to("[0, 0]");
  }

  void plan(Chain& chain) const override {
    const std::vector<double>& given = velocities_.values;
    if (given.size() != 4 || !std::is_sorted(given.begin(), given.end()) || given.front() == given.back()) {
      throw OptionError("velocities", "velocities must be four speeds in rising order, such as [300, 500, 4000, 6000]");
    }
    if (!pad_.empty() && pad_.size() != 2) {
      throw OptionError("pad",
                        fmt::format("pad must be two lengths, as [vectors, samples], but it has {}", pad_.size()));
    }
    require_waves(chain, "velocities");
    const double per_speed = steps_per_speed(chain, "velocities");
    Fan fan{.direction = direction_, .reject = reject_};
    std::ranges::transform(given, fan.speeds.begin(), [&](double speed) { return speed * std::abs(per_speed); });
    if (per_speed < 0 && direction_ != Fan::Direction::both) {
      fan.direction = direction_ == Fan::Direction::up ? Fan::Direction::down : Fan::Direction::up;
    }
    const Shape shape = chain.array().shape;
    if (!pad_.empty()) {
      fan.pad_vectors = padding(chain, pad_[0], Role::vector);
      fan.pad_samples = padding(chain, pad_[1], Role::sample);
    }
    require_some_speeds({1, shape.vector + fan.pad_vectors, shape.sample + fan.pad_samples}, std::abs(per_speed));
    chain.add(fan_filter(chain.array(), fan));
  }

 private:
  static Index padding(const Chain& chain, const Length& length, Role role) {
    constexpr Index most = Index{1} << 24;
    const Index points = chain.points("pad", length, role, 0);
    if (points <= most) return points;
    throw OptionError(
        "pad", fmt::format("pad comes to {} {}s, above the limit of {}; check its unit", points, name_of(role), most));
  }

  void require_some_speeds(const Shape& shape, double per_speed) const {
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
  Fan::Direction direction_ = Fan::Direction::both;
  std::vector<Length> pad_;
};

class Migrate final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("speed", speed_, "The speed of the waves in the medium.").required().above(0).unit("m/s");
  }

  void plan(Chain& chain) const override {
    constexpr Index most_samples = Index{1} << 24;
    require_waves(chain, "speed");
    const double speed = speed_ * std::abs(steps_per_speed(chain, "speed"));
    const Axis& time = chain.signal().axes.sample;
    if (*time.step < 0) throw OptionError("", "time falls along sample; migrate before the stage that reversed it");
    if (time.size > most_samples) {
      throw OptionError("", fmt::format("vectors have {} samples, above the limit of {}; select or decimate them first",
                                        time.size, most_samples));
    }
    require_some_reach(chain);
    chain.add(migrate(chain.array(), speed, time.start / *time.step));
  }

 private:
  /// A radar's speed in m/ns without that unit would leave every hyperbola as it is.
  void require_some_reach(const Chain& chain) const {
    const Axis& time = chain.signal().axes.sample;
    const double reach = speed_ * std::max(std::abs(time.start), std::abs(time.coordinate(time.size - 1))) / 2;
    const double spacing = std::abs(chain.step(Role::vector));
    if (reach >= spacing / 1000) return;
    throw OptionError("speed", fmt::format("at {:g} m/s no echo comes from over {:.3g} m away, but the vectors are "
                                           "{:g} m apart; give speed its unit, as in 0.1 m/ns",
                                           speed_, reach, spacing));
  }

  double speed_ = 0;
};

class Dispersion final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("velocities", velocities_, "The phase velocities to try.").required().unit("m/s");
    options.add("low", low_, "The lowest frequency of the image.").required().at_least(0);
    options.add("high", high_, "The highest frequency of the image.").required().at_least(0);
  }

  void plan(Chain& chain) const override {
    require_waves(chain, "velocities");
    const Axis velocities = velocity_axis();
    const Range band = frequency_band(chain, low_, high_, Role::sample);
    const Index samples = chain.array().shape.sample;
    const Sites sites(chain.signal());
    std::vector<double> distances;
    for (Index vector = 0; vector < sites.size(); ++vector) distances.push_back(sites.distance(0, vector));
    std::vector<double> slownesses;  // In periods of bin 1 per metre.
    const double period = static_cast<double>(samples) * chain.step(Role::sample);
    for (Index i = 0; i < velocities.size; ++i) slownesses.push_back(1 / (velocities.coordinate(i) * period));

    begin_transform(chain, Role::sample, samples);
    for (const auto& operation : phase_shift_image(chain.array(), band, std::move(distances), std::move(slownesses))) {
      chain.add(operation);
    }
    Signal& signal = chain.signal();
    signal.axes.sample.step = std::abs(*signal.axes.sample.step);
    make_frequencies(signal.axes.sample, samples, band.begin);
    signal.axes.vector = velocities;
    forget_positions(signal.geometry);
    signal.change_quantity();
  }

 private:
  Axis velocity_axis() const {
    constexpr Index most = Index{1} << 20;
    const auto [start, stop, count] = velocities_;
    if (!(start * stop > 0) || (start == stop && count > 1)) {
      throw OptionError("velocities", fmt::format("velocities run from {:g} to {:g}; they must differ and leave out 0, "
                                                  "as in {{start: 100, stop: 1500, count: 141}}",
                                                  start, stop));
    }
    if (count > most) {
      throw OptionError("velocities", fmt::format("there are {} velocities; use at most {}", count, most));
    }
    const double step = count > 1 ? (stop - start) / static_cast<double>(count - 1) : 1;
    return {.size = count, .start = start, .step = step, .unit = "m/s", .regridded = true};
  }

  Grid velocities_;
  Frequency low_;
  Frequency high_;
};

}  // namespace

std::vector<StageInfo> wavefield_stages() {
  return {
      {"fk_filter", StageGroup::arrays, "Keeps or removes waves by their apparent speed across the vectors.",
       "Each frame's 2-D spectrum times `numpy.interp(abs(f / k), velocities, [0, 1, 1, 0])`, which is 0 at k = 0; "
       "with `reject`, times 1 minus that. A `direction` first makes the gain 0 for the other waves, and at Nyquist.",
       maker<FkFilter>()},
      {"migrate", StageGroup::arrays, "Moves echoes to where they came from, by Stolt's method.",
       "Each frame is padded with zeros to twice its size both ways. Its spectrum at (k, f) becomes `f / g` times that "
       "at (k, g), where `g = hypot(f, speed * k / 2)`, or 0 if g is above Nyquist. The sample axis is two-way time, "
       "and stays so.",
       maker<Migrate>()},
      {"dispersion", StageGroup::arrays, "Shows the phase velocity of each frequency, by the phase-shift method.",
       "With U the `rfft` of a vector at a distance d from the first: the magnitude of the mean over the vectors of "
       "`exp(2j * pi * f * d / v) * U / abs(U)`. Vectors become velocities, and samples frequencies.",
       maker<Dispersion>()},
  };
}

}  // namespace framepipe
