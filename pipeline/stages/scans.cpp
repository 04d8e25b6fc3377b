// Stages on the changes from point to point, and on their running sums.
#include <fmt/core.h>

#include <numbers>

#include "kernels/gradient/gradient.hpp"
#include "kernels/scan/scan.hpp"
#include "kernels/vectors/vectors.hpp"
#include "pipeline/stage.hpp"

namespace framepipe {
namespace {

/// Whether appending "/s" or "*s" to a unit, or taking it off, can have only one meaning.
bool combinable(const std::string& unit, const std::string& axis_unit) {
  return !unit.empty() && unit != "dB" && (axis_unit == "s" || axis_unit == "m");
}

/// `unit` with `add` and the axis's unit appended, unless that cancels `cancel` and the axis's unit at its end.
std::string combined_unit(const std::string& unit, const std::string& axis_unit, char add, char cancel) {
  if (!combinable(unit, axis_unit)) return "";
  const std::string ending = cancel + axis_unit;
  if (unit.ends_with(ending)) return unit.substr(0, unit.size() - ending.size());
  const bool simple = unit.find_first_of("/* ") == std::string::npos;
  return (simple ? unit : "(" + unit + ")") + add + axis_unit;
}

class AlongStage : public Stage {
 public:
  void declare(OptionTable& options) override { options.along(along_); }

 protected:
  void require_two_points(const Chain& chain) const {
    if (chain.signal().axes[along_].size >= 2) return;
    throw TooShort(along_, "along",
                   fmt::format("it needs at least 2 points along {}, but there is only one; check along "
                               "and input.axes",
                               name_of(along_)));
  }

  Role along_ = Role::sample;
};

class Differentiate final : public AlongStage {
 public:
  void plan(Chain& chain) const override {
    require_two_points(chain);
    chain.add(gradient(chain.array(), along_, chain.step(along_)));
    Signal& signal = chain.signal();
    signal.change_quantity(combined_unit(signal.unit, signal.axes[along_].unit, '/', '*'));
  }
};

class Integrate final : public AlongStage {
 public:
  void plan(Chain& chain) const override {
    chain.add(integrate(chain.array(), along_, chain.step(along_)));
    Signal& signal = chain.signal();
    signal.change_quantity(combined_unit(signal.unit, signal.axes[along_].unit, '*', '/'));
  }
};

class Strain final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("gauge", gauge_, "The length over which the difference is taken.").required().above(0);
  }

  void plan(Chain& chain) const override {
    Signal& signal = chain.signal();
    Axis& axis = signal.axes.vector;
    const double step = chain.step(Role::vector);
    const Index span = chain.points("gauge", gauge_, Role::vector);
    const Index vectors = axis.size;
    if (span >= vectors) {
      throw OptionError("gauge", fmt::format("gauge spans {} steps, but the {} vectors have only {}; make it shorter",
                                             span, vectors, vectors - 1));
    }
    const auto middle = [&](Index v) { return static_cast<double>(v) + static_cast<double>(span) / 2; };
    Geometry geometry = with_vectors(signal.geometry, vectors, vectors - span, middle);
    geometry.erase(delay_list);
    chain.add_linear(difference_over(chain.real_array(), span, 1 / (static_cast<double>(span) * step)));
    signal.geometry = std::move(geometry);
    axis = {
        .size = axis.size, .start = axis.start + middle(0) * step, .step = step, .unit = axis.unit, .regridded = true};
    const bool cancels = axis.unit == "m" && (signal.unit == "m" || signal.unit.starts_with("m/"));
    signal.change_quantity(cancels ? "1" + signal.unit.substr(1) : combined_unit(signal.unit, axis.unit, '/', '*'));
  }

 private:
  Length gauge_;
};

class Unwrap final : public AlongStage {
 public:
  void declare(OptionTable& options) override {
    options.add("period", period_, "The size of the range that the values wrap around in.").above(0);
    AlongStage::declare(options);
  }

  void plan(Chain& chain) const override {
    chain.require_real();
    chain.add(unwrap(chain.array(), along_, period_));
  }

 private:
  double period_ = 2 * std::numbers::pi;
};

class MeanFrequency final : public AlongStage {
 public:
  void plan(Chain& chain) const override {
    if (!chain.signal().type.complex) {
      throw OptionError("",
                        "real data has the same power at -f as at f, so its mean frequency says nothing; put "
                        "analytic or demodulate before it");
    }
    require_two_points(chain);
    const double step = chain.step(along_);
    Signal& signal = chain.signal();
    Axis& axis = signal.axes[along_];
    const auto points = static_cast<double>(axis.size);
    chain.add(mean_frequency(chain.array(), along_, step));
    axis.start += step * (points - 1) / 2;
    axis.step = step * points;
    signal.change_quantity(axis.unit == "s" ? "Hz" : axis.unit == "m" ? "1/m" : "");
    signal.carrier.reset();
  }
};

}  // namespace

std::vector<StageInfo> scan_stages() {
  return {
      {"differentiate", StageGroup::filters, "Takes the derivative.", "`numpy.gradient(x, step)`",
       maker<Differentiate>()},
      {"integrate", StageGroup::filters, "Takes the running integral.",
       "`scipy.integrate.cumulative_trapezoid(x, dx=step, initial=0)`", maker<Integrate>()},
      {"strain", StageGroup::arrays, "Turns displacement or velocity along a fibre into strain or strain rate.",
       "`(x[v + n] - x[v]) / (n * step)` for a `gauge` of `n` vectors, placed midway between the two. Missing values "
       "are bridged, and mark the result `v - n // 2`.",
       maker<Strain>()},
      {"unwrap", StageGroup::filters, "Removes jumps of whole periods from a phase.",
       "`numpy.unwrap(x, period=period)`", maker<Unwrap>()},
      {"mean_frequency", StageGroup::arrays, "Estimates each line's mean frequency: Doppler, along frame.",
       "`angle(sum(x[1:] * conj(x[:-1]))) / (2 * pi * step)`: one point per line, at the line's centre.",
       maker<MeanFrequency>()},
  };
}

}  // namespace framepipe
