// Stages on a window that moves along each line.
#include <fmt/core.h>

#include "kernels/levels/levels.hpp"
#include "kernels/moving/moving.hpp"
#include "kernels/scan/fading_ratio.hpp"
#include "pipeline/stage.hpp"

namespace framepipe {
namespace {

constexpr const char* window_help = "The window's length, in points or with a unit.";

class Smooth final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("window", window_, window_help).required().above(0);
    options.choice("method", method_, {"mean", "rms", "median"}, "What to take of each window.");
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    if (method_ == Method::median) chain.require_real();
    const auto make = method_ == Method::mean ? moving_mean : method_ == Method::rms ? moving_rms : moving_median;
    chain.add(make(chain.array(), along_, chain.points("window", window_, along_)));
    if (method_ == Method::rms) chain.signal().carrier.reset();
  }

 private:
  enum class Method : std::uint8_t { mean, rms, median };
  Length window_;
  Method method_ = Method::mean;
  Role along_ = Role::sample;
};

class Agc final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("window", window_, window_help).required().above(0);
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    chain.add(divide_by_moving_rms(chain.array(), along_, chain.points("window", window_, along_)));
    chain.signal().change_quantity();
  }

 private:
  Length window_;
  Role along_ = Role::sample;
};

class Despike final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("window", window_, window_help).required().above(0);
    options.add("threshold", threshold_, "How many median deviations from the median make a spike.").at_least(0);
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    chain.require_real();
    chain.add(despike(chain.array(), along_, chain.points("window", window_, along_), threshold_));
  }

 private:
  Length window_;
  double threshold_ = 10;
  Role along_ = Role::sample;
};

class StaLta final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("short", short_, "The short window's length, in points or with a unit.").required().above(0);
    options.add("long", long_, "The long window's length, in points or with a unit.").required().above(0);
    options.choice("method", method_, {"window", "recursive"}, "Means over windows, or means that fade.")
        .defaults_to("window");
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    const Index short_points = chain.points("short", short_, along_);
    const Index long_points = chain.points("long", long_, along_);
    if (short_points > long_points) {
      throw OptionError("short", fmt::format("short comes to {} points, more than the {} of long; swap them",
                                             short_points, long_points));
    }
    const Index length = chain.signal().axes[along_].size;
    if (long_points > length) {
      throw TooShort(along_, "long",
                     fmt::format("long comes to {} points, but there are only {} along {}; shorten long", long_points,
                                 length, name_of(along_)));
    }
    if (short_points == long_points) chain.note("sta_lta gives 1 wherever there is power, since short equals long");
    const bool recursive = method_ == Method::recursive;
    if (recursive && chain.signal().type.complex) chain.add(value_operation(chain.array(), ValueFunction::abs));
    const auto make = recursive ? fading_power_ratio : trailing_power_ratio;
    chain.add(make(chain.array(), along_, short_points, long_points));
    chain.signal().change_quantity();
    chain.signal().carrier.reset();
  }

 private:
  enum class Method : std::uint8_t { window, recursive };
  Length short_;
  Length long_;
  Method method_ = Method::window;
  Role along_ = Role::sample;
};

}  // namespace

std::vector<StageInfo> window_stages() {
  return {
      {"smooth", StageGroup::filters, "Takes the moving mean, rms or median.",
       "The mean, `sqrt(mean(abs(x)**2))` or median of points `i - window//2` to `i + (window-1)//2`, cut off at the "
       "line's ends. Missing values are skipped, and stay missing.",
       maker<Smooth>()},
      {"agc", StageGroup::filters, "Evens out the level: automatic gain control.",
       "`x` over its moving rms, as `smooth` gives it; 0 where that is 0.", maker<Agc>()},
      {"despike", StageGroup::filters, "Replaces spikes by the moving median.",
       "With `m` the moving median and `d = abs(x - m)`: `m` where `d` exceeds `threshold` times the moving median of "
       "`d`, else `x`.",
       maker<Despike>()},
      {"sta_lta", StageGroup::filters, "Shows onsets as the ratio of recent to earlier power.",
       "The mean of `abs(x)**2` over the last `short` points, over that over the last `long`; 0 for the first "
       "`long - 1` points, and where there is no power. A `recursive` mean over n points follows "
       "`s += (abs(x)**2 - s) / n` from 0.",
       maker<StaLta>()},
  };
}

}  // namespace framepipe
