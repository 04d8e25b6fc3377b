// Stages that change each value by itself.
#include <fmt/core.h>

#include <cmath>

#include "kernels/fill/fill.hpp"
#include "kernels/levels/levels.hpp"
#include "kernels/order/order.hpp"
#include "kernels/values/values.hpp"
#include "kernels/vectors/vectors.hpp"
#include "pipeline/level.hpp"
#include "pipeline/stage.hpp"

namespace framepipe {
namespace {

void add_function(Chain& chain, ValueFunction function) {
  if (auto operation = value_operation(chain.array(), function)) chain.add(std::move(operation));
  if (!chain.signal().type.complex) chain.signal().carrier.reset();
}

class Function final : public Stage {
 public:
  explicit Function(ValueFunction function) : function_(function) {}

  void declare(OptionTable& /*options*/) override {}
  void plan(Chain& chain) const override {
    add_function(chain, function_);
    if (function_ == ValueFunction::power || function_ == ValueFunction::sign) chain.signal().change_quantity();
    if (function_ == ValueFunction::phase) chain.signal().change_quantity("rad");
  }

 private:
  ValueFunction function_;
};

class Clip final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("min", lowest_, "The lowest value to keep.").unit(level_unit);
    options.add("max", highest_, "The highest value to keep.").unit(level_unit);
    options
        .add("percentile", percentile_, "Instead, limits of plus and minus this percentile of the frame's magnitudes.")
        .above(0)
        .at_most(100);
  }

  void plan(Chain& chain) const override {
    chain.require_real();
    if (percentile_.has_value() == (lowest_ || highest_)) {
      throw OptionError("", "give min, max or both, or else percentile alone");
    }
    if (percentile_) return chain.add(clip_to_percentile(chain.array(), *percentile_));
    if (lowest_ && highest_ && *lowest_ > *highest_) {
      throw OptionError("min", fmt::format("min ({}) is above max ({}); swap them", *lowest_, *highest_));
    }
    chain.add(clip(chain.array(), lowest_.value_or(-INFINITY), highest_.value_or(INFINITY)));
  }

 private:
  std::optional<double> lowest_;
  std::optional<double> highest_;
  std::optional<double> percentile_;
};

class Decibels final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("reference", reference_, "The magnitude that becomes 0 dB; max is each frame's peak.")
        .unit(level_unit)
        .above(0)
        .or_word("max");
    options.add("range", range_, "Values further below the reference, in dB, are raised to that level.").above(0);
    options.add("power", power_, "The values are powers rather than amplitudes.");
  }

  void plan(Chain& chain) const override {
    if (chain.signal().type.complex) add_function(chain, ValueFunction::abs);
    chain.add(decibels(chain.array(), reference_, power_ ? 10 : 20, range_));
    chain.signal().change_quantity("dB");
  }

 private:
  std::optional<double> reference_;
  double range_ = 120;
  bool power_ = false;
};

class Fill final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options
        .add("value", value_, "What replaces a missing value; with another method, only where there are none to go by.")
        .unit(level_unit);
    options.choice("method", method_, {"value", "linear", "nearby"},
                   "linear interpolates between the neighbours along the line. nearby averages the vectors around.");
    options.add("distance", distance_, "For nearby: how far away a vector has a weight of 1/e.")
        .unit("m")
        .at_least(1e-9);
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    if (distance_.has_value() != (method_ == Method::nearby)) {
      throw OptionError(distance_ ? "distance" : "method",
                        "method: nearby and distance go together, as in {method: nearby, distance: 20 um}");
    }
    if (method_ == Method::linear) return chain.add(fill_linear(chain.array(), along_, value_));
    if (distance_) {
      // The parts of a complex value would both take `value`.
      const bool complex = chain.signal().type.complex;
      chain.add_linear(fill_nearby(chain.real_array(), Sites(chain.signal()), *distance_, complex ? NAN : value_));
      if (!complex) return;
    }
    chain.add(fill_missing(chain.array(), value_));
  }

 private:
  enum class Method : std::uint8_t { value, linear, nearby };
  double value_ = 0;
  std::optional<double> distance_;
  Method method_ = Method::value;
  Role along_ = Role::sample;
};

class Noise final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("sigma", sigma_, "The standard deviation; of each part, for complex data.")
        .unit(level_unit)
        .required()
        .at_least(0);
    options.add("seed", seed_, "Another seed gives independent noise.").at_least(0);
  }

  void plan(Chain& chain) const override {
    chain.add(add_noise(chain.array(), sigma_, static_cast<std::uint64_t>(seed_)));
  }

 private:
  double sigma_ = 0;
  Index seed_ = 0;
};

}  // namespace

std::vector<StageInfo> value_stages() {
  constexpr StageGroup levels = StageGroup::levels;
  return {
      {"clip", levels, "Limits the values.",
       "`clip(x, min, max)`, or limits of plus and minus `percentile(abs(frame), percentile)`.", maker<Clip>()},
      {"db", levels, "Converts magnitudes to decibels.",
       "`maximum(20 * log10(abs(x) / reference), -range)`, with 10 in the place of 20 for `power`. Zero gives "
       "`-range`.",
       maker<Decibels>()},
      {"abs", levels, "Takes the magnitude.", "`abs(x)`.", maker<Function>(ValueFunction::abs)},
      {"power", levels, "Takes the squared magnitude.", "`abs(x)**2`.", maker<Function>(ValueFunction::power)},
      {"sign", levels, "Keeps only the sign, or the direction of a complex value.", "`x / abs(x)`; 0 stays 0.",
       maker<Function>(ValueFunction::sign)},
      {"real", levels, "Takes the real part.", "`x.real`.", maker<Function>(ValueFunction::real)},
      {"imag", levels, "Takes the imaginary part.", "`x.imag`.", maker<Function>(ValueFunction::imag)},
      {"phase", levels, "Takes the angle, in radians.", "`angle(x)`.", maker<Function>(ValueFunction::phase)},
      {"fill", levels, "Replaces missing values.",
       "`value` where `x` is missing; with `method: linear`, `numpy.interp`. With `method: nearby`, the mean of the "
       "values that its group has at that sample, weighted by `exp(-(d / distance)**1.3)` at a distance `d`.",
       maker<Fill>()},
      {"noise", levels, "Adds Gaussian noise.",
       "`x` plus noise that depends only on `seed` and on each value's frame, vector and sample index.",
       maker<Noise>()},
  };
}

}  // namespace framepipe
