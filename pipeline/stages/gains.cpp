// Stages that multiply each point by a number that the options give.
#include <fmt/core.h>

#include <algorithm>

#include "kernels/levels/levels.hpp"
#include "kernels/levels/sidelobes.hpp"
#include "kernels/values/values.hpp"
#include "pipeline/stage.hpp"

namespace framepipe {
namespace {

class Gain final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("factor", factor_, "A number, or one per point along the line. Complex ones give a complex result.");
    options.add("offset", offset_, "Added after the factor; a number, or one per point.");
    options.along(along_);
    options.add("unit", unit_, "The unit of the result.");
  }

  void plan(Chain& chain) const override {
    check_count(chain, "factor", std::ssize(factor_.values));
    check_count(chain, "offset", std::ssize(offset_.values));
    if (factor_.complex) {
      add_complex(chain);
    } else {
      chain.add(gain(chain.array(), along_, each_factor([](auto factor) { return factor.real(); }), offset_.values));
    }
    Signal& signal = chain.signal();
    const auto keeps_size = [](auto factor) { return std::abs(std::abs(factor) - 1) < 1e-15 || factor == 0.0; };
    if (unit_.empty()) {
      if (!std::ranges::all_of(factor_.values, keeps_size)) signal.unit.clear();
    } else if (unit_ != signal.unit) {
      signal.change_quantity(unit_);
    }
  }

 private:
  std::vector<double> each_factor(FunctionRef<double(std::complex<double>)> part) const {
    std::vector<double> parts(factor_.values.size());
    std::ranges::transform(factor_.values, parts.begin(), part);
    return parts;
  }

  /// An offset, and sizes that may leave the precision's range, are left to a real gain after the rotation.
  void add_complex(Chain& chain) const {
    const std::vector<double> sizes = each_factor([](auto factor) { return std::abs(factor); });
    const bool alone =
        std::ranges::all_of(offset_.values, [](double offset) { return offset == 0; }) &&
        std::ranges::all_of(sizes, [](double size) { return size == 0 || std::abs(std::log2(size)) < 26; });
    const auto applied = [&](std::complex<double> factor) {
      return alone ? factor : std::polar(1.0, std::arg(factor));
    };
    chain.add(complex_gain(chain.array(), along_, each_factor([&](auto factor) { return applied(factor).real(); }),
                           each_factor([&](auto factor) { return applied(factor).imag(); })));
    if (!alone) chain.add(gain(chain.array(), along_, sizes, offset_.values));
  }

  void check_count(const Chain& chain, const char* option, Index given) const {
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

  ComplexNumbers factor_{{1.0}};
  Numbers offset_{{0}};
  std::string unit_;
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
    options.choice("window", window_, {"tukey", "hann", "hamming", "blackman", "chebyshev", "taylor"},
                   "The window's shape.");
    options.add("fraction", fraction_, "The part of the line that tukey tapers at each end.").at_least(0).at_most(0.5);
    options.along(along_);
    options.add("sidelobes", sidelobes_, "How far the sidelobes of chebyshev or taylor lie below the main lobe.")
        .unit("dB")
        .above(0)
        .at_most(300)
        .defaults_to("60 for chebyshev, 30 for taylor");
  }

  void plan(Chain& chain) const override {
    if (window_ < Window::chebyshev) {
      if (sidelobes_) throw OptionError("sidelobes", "only chebyshev and taylor take sidelobes; set window to either");
      return chain.add(weigh("taper", chain.array(), along_, {static_cast<Weights::Kind>(window_), fraction_}));
    }
    const Index points = chain.signal().axes[along_].size;
    if (points > longest_designed) {
      throw OptionError("window", fmt::format("this window is for lines of up to {} points, but these have {}; split "
                                              "them, or take another",
                                              longest_designed, points));
    }
    chain.add(apply_window("taper", chain.array(), along_,
                           window_ == Window::chebyshev ? chebyshev_window(points, sidelobes_.value_or(60))
                                                        : taylor_window(points, sidelobes_.value_or(30))));
  }

 private:
  /// The first four are those of `Weights::Kind`.
  enum class Window : std::uint8_t { tukey, hann, hamming, blackman, chebyshev, taylor };
  static constexpr Index longest_designed = Index{1} << 24;

  Window window_ = Window::tukey;
  double fraction_ = 0.05;
  std::optional<double> sidelobes_;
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
       "`x` times the symmetric window of `scipy.signal.windows`. `tukey(n, 2 * fraction)`, `chebwin(n, sidelobes)` "
       "and "
       "`taylor(n, 4, sidelobes)` take an option.",
       maker<Taper>()},
      {"demodulate", StageGroup::filters, "Shifts a frequency down to 0; the result is complex.",
       "`x * exp(-2j * pi * frequency * t)`, where `t` is the axis's coordinate. Follow it with `decimate` or "
       "`lowpass`.",
       maker<Demodulate>()},
  };
}

}  // namespace framepipe
