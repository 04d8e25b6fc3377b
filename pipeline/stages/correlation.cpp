// The stages that compare vectors with each other, and the whitening that prepares them for it.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/spectra/spectra.hpp"
#include "pipeline/stage.hpp"
#include "pipeline/stages/transform_axes.hpp"

namespace framepipe {
namespace {

class Whiten final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("low", low_, "The lowest frequency kept.").required().at_least(0);
    options.add("high", high_, "The highest frequency kept.").required().at_least(0);
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    chain.require_real();
    const double low = chain.frequency("low", low_, along_);
    const double high = chain.frequency("high", high_, along_);
    if (low > high) throw OptionError("low", fmt::format("low ({:g}) is above high ({:g}); swap them", low, high));
    const Index length = chain.array().shape[along_];
    const double spacing = 1 / (static_cast<double>(length) * std::abs(chain.step(along_)));
    // Each bin's frequency is rounded as in `rfftfreq`, so that a limit that falls on a bin acts as it does there.
    const auto bins_below = [&](double limit) {
      auto bin = static_cast<Index>(std::clamp(limit / spacing - 1, 0.0, static_cast<double>(length)));
      while (bin <= length / 2 && static_cast<double>(bin) * spacing < limit) ++bin;
      return std::min(bin, length / 2 + 1);
    };
    const Range band{bins_below(low), bins_below(std::nextafter(high, INFINITY))};
    if (band.empty()) {
      const double nyquist = spacing * static_cast<double>(length) / 2;
      const std::string message = fmt::format(
          "no frequency lies from {:g} to {:g}: lines of {} points have one every "
          "{:g}, up to the Nyquist frequency of {:g}; widen or lower the band",
          low, high, length, spacing, nyquist);
      if (low <= nyquist) throw TooShort(along_, "low", message);
      throw OptionError("low", message);
    }
    chain.add(whiten(chain.array(), along_, band));
    chain.signal().change_quantity();
  }

 private:
  Frequency low_;
  Frequency high_;
  Role along_ = Role::sample;
};

class Correlate final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("reference", reference_, "The index of the vector that all are compared with.").required().at_least(0);
    options.add("max_lag", max_lag_, "The largest lag, either way.").required().at_least(0);
  }

  void plan(Chain& chain) const override {
    const Shape shape = chain.array().shape;
    if (reference_ >= shape.vector) {
      throw OptionError("reference", fmt::format("reference is {}, but there are {} vectors; choose from 0 to {}",
                                                 reference_, shape.vector, shape.vector - 1));
    }
    const Index max_lag = chain.points("max_lag", max_lag_, Role::sample, 0);
    if (max_lag >= shape.sample) {
      throw TooShort(Role::sample, "max_lag",
                     fmt::format("max_lag is {} points, but vectors have {} samples; use at most {}", max_lag,
                                 shape.sample, shape.sample - 1));
    }
    begin_transform(chain, Role::sample, shape.sample);
    chain.add(correlate(chain.array(), reference_, max_lag));
    Axis& lags = chain.signal().axes.sample;
    lags.start = -static_cast<double>(max_lag) * lags.step.value_or(1);
    lags.coordinates.clear();
    if (!lags.step) lags.unit.clear();
    chain.signal().lagged = true;
    chain.signal().change_quantity();
  }

 private:
  Index reference_ = 0;
  Length max_lag_;
};

}  // namespace

std::vector<StageInfo> correlation_stages() {
  return {
      {"whiten", StageGroup::arrays, "Flattens the spectrum within a band and keeps its phase.",
       "With X = `rfft(x)`: `irfft` of `X / abs(X)` from `low` to `high`, both included, and of 0 elsewhere.",
       maker<Whiten>()},
      {"correlate", StageGroup::arrays, "Cross-correlates each vector with one vector of its frame.",
       "y[L + k] is the sum of `x[i + k] * conj(reference[i])` for k from -L to L, where L is `max_lag`. Nothing wraps "
       "around.",
       maker<Correlate>()},
  };
}

}  // namespace framepipe
