// Stages that multiply each point by a number that the options give.
#include <fmt/core.h>

#include <algorithm>

#include "kernels/levels/levels.hpp"
#include "kernels/values/values.hpp"
#include "pipeline/stage.hpp"

namespace framepipe {
namespace {

class Gain final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("factor", factor_, "A number, or one per point along the line.");
    options.add("offset", offset_, "Added after the factor; a number, or one per point.");
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    check_count(chain, "factor", factor_);
    check_count(chain, "offset", offset_);
    chain.add(gain(chain.array(), along_, factor_.values, offset_.values));
    const auto keeps_size = [](double factor) { return factor == 1 || factor == -1 || factor == 0; };
    if (!std::all_of(factor_.values.begin(), factor_.values.end(), keeps_size)) chain.signal().unit.clear();
  }

 private:
  void check_count(const Chain& chain, const char* option, const Numbers& numbers) const {
    const auto given = static_cast<Index>(numbers.values.size());
    const Shape shape = chain.signal().shape();
    if (given == 1 || given == shape[along_]) return;
    std::string hint;
    for (const Role role : all_roles) {
      if (shape[role] == given) hint = fmt::format(", or set along: {}", name_of(role));
    }
    throw OptionError(
        option, fmt::format("{} has {} numbers, but there are {} points along {}; give one number or one per point{}",
                            option, given, shape[along_], name_of(along_), hint));
  }

  Numbers factor_{{1}};
  Numbers offset_{{0}};
  Role along_ = Role::sample;
};

class TimeGain final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("power", weights_.power, "The exponent of the position, against spreading.").at_least(0);
    options.add("db", weights_.db, "The gain at the line's end, in dB, against absorption.")
        .at_least(-600)
        .at_most(600);
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    chain.add(weigh("time_gain", chain.array(), along_, weights_));
    chain.signal().unit.clear();
  }

 private:
  Weights weights_{.kind = Weights::Kind::ramp};
  Role along_ = Role::sample;
};

class Taper final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.choice("window", weights_.kind, {"tukey", "hann", "hamming", "blackman"}, "The window's shape.");
    options.add("fraction", weights_.fraction, "The part of the line that tukey tapers at each end.")
        .at_least(0)
        .at_most(0.5);
    options.along(along_);
  }

  void plan(Chain& chain) const override { chain.add(weigh("taper", chain.array(), along_, weights_)); }

 private:
  Weights weights_{.kind = Weights::Kind::tukey, .fraction = 0.05};
  Role along_ = Role::sample;
};

class Demodulate final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("frequency", frequency_, "The frequency that moves to 0. It may exceed Nyquist.").required();
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    const double frequency = chain.frequency("frequency", frequency_, along_);
    Signal& signal = chain.signal();
    chain.add(mix_down(chain.array(), along_, frequency * signal.axes[along_].start, frequency * chain.step(along_)));
    if (along_ == Role::sample) signal.carrier = signal.carrier.value_or(0) + frequency;
  }

 private:
  Frequency frequency_;
  Role along_ = Role::sample;
};

}  // namespace

std::vector<StageInfo> gain_stages() {
  return {
      {"gain", StageGroup::levels, "Multiplies by a factor and adds an offset.", "`x * factor + offset`.",
       maker<Gain>()},
      {"time_gain", StageGroup::levels, "Amplifies later points more than earlier ones.",
       "`x * u**power * 10**(db * u / 20)`, where `u` runs from 0 to 1 along the line.", maker<TimeGain>()},
      {"taper", StageGroup::levels, "Fades the ends of each line.",
       "`x` times the symmetric window of `scipy.signal.windows`; for tukey, `tukey(n, 2 * fraction)`.",
       maker<Taper>()},
      {"demodulate", StageGroup::filters, "Shifts a frequency down to 0; the result is complex.",
       "`x * exp(-2j * pi * frequency * t)`, where `t` is the axis's coordinate. Follow it with `decimate` or "
       "`lowpass`.",
       maker<Demodulate>()},
  };
}

}  // namespace framepipe
