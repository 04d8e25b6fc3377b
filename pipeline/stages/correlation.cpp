// The stages that compare vectors with each other, and the whitening that prepares them for it.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/spectra/all_pairs.hpp"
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
    options.add("smooth", smooth_, "The width of frequencies over which the magnitude is averaged.").at_least(0);
    options.along(along_);
  }

  void plan(Chain& chain) const override {
    chain.require_real();
    const Range band = frequency_band(chain, low_, high_, along_);
    const auto length = static_cast<double>(chain.array().shape[along_]);
    const double width = smooth_ ? chain.frequency("smooth", *smooth_, along_) : 0;
    const double window = std::min(std::rint(width / (1 / (length * std::abs(chain.step(along_))))), 2 * length);
    chain.add(window > 1 ? whiten_smoothly(chain.array(), along_, band, static_cast<Index>(window))
                         : whiten(chain.array(), along_, band));
    chain.signal().change_quantity();
  }

 private:
  Frequency low_;
  Frequency high_;
  std::optional<Frequency> smooth_;
  Role along_ = Role::sample;
};

constexpr const char* max_lag_help = "The largest lag, either way.";

Index lag_points(const Chain& chain, const Length& length) {
  const Index samples = chain.array().shape.sample;
  const Index max_lag = chain.points("max_lag", length, Role::sample, 0);
  if (max_lag < samples) return max_lag;
  throw TooShort(
      Role::sample, "max_lag",
      fmt::format("max_lag is {} points, but vectors have {} samples; use at most {}", max_lag, samples, samples - 1));
}

/// After the operations of a correlation.
void make_lags(Signal& signal, Index max_lag) {
  Axis& lags = signal.axes.sample;
  lags.start = -static_cast<double>(max_lag) * lags.step.value_or(1);
  lags.coordinates.clear();
  if (!lags.step) lags.unit.clear();
  signal.lagged = true;
  signal.change_quantity();
}

class Correlate final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("reference", reference_, "The index of the vector that all are compared with.").required().at_least(0);
    options.add("max_lag", max_lag_, max_lag_help).required().at_least(0);
  }

  void plan(Chain& chain) const override {
    const Shape shape = chain.array().shape;
    if (reference_ >= shape.vector) {
      throw OptionError("reference", fmt::format("reference is {}, but there are {} vectors; choose from 0 to {}",
                                                 reference_, shape.vector, shape.vector - 1));
    }
    const Index max_lag = lag_points(chain, max_lag_);
    begin_transform(chain, Role::sample, shape.sample);
    chain.add(correlate(chain.array(), reference_, max_lag));
    make_lags(chain.signal(), max_lag);
  }

 private:
  Index reference_ = 0;
  Length max_lag_;
};

class CorrelateAll final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("max_lag", max_lag_, max_lag_help).required().at_least(0);
    options.add("sources", sources_, "The indices of the vectors that all are compared with.")
        .at_least(0)
        .defaults_to("all vectors");
  }

  void plan(Chain& chain) const override {
    const Shape shape = chain.array().shape;
    std::vector<Index> sources = sources_;
    if (sources.empty()) {
      sources.resize(static_cast<std::size_t>(shape.vector));
      std::iota(sources.begin(), sources.end(), Index{0});
    }
    if (const Index last = std::ranges::max(sources); last >= shape.vector) {
      throw OptionError("sources", fmt::format("sources has {}, but there are {} vectors; choose from 0 to {}", last,
                                               shape.vector, shape.vector - 1));
    }
    const Index max_lag = lag_points(chain, max_lag_);
    begin_transform(chain, Role::sample, shape.sample);
    for (const auto& operation : correlate_pairs(chain.array(), std::move(sources), max_lag)) chain.add(operation);
    Signal& signal = chain.signal();
    make_lags(signal, max_lag);
    signal.axes.frame = source_axis(signal.axes.vector);
    signal.frame_centre.reset();
    signal.stacked = shape.frame;
  }

 private:
  /// Each frame lies where its source does.
  Axis source_axis(const Axis& vectors) const {
    Axis axis = vectors;
    if (sources_.size() == 1) {
      axis = vectors.part({sources_.front(), sources_.front() + 1});
    } else if (!sources_.empty()) {
      axis = {.size = std::ssize(sources_), .start = vectors.coordinate(sources_[0]), .unit = vectors.unit};
      for (const Index source : sources_) axis.coordinates.push_back(vectors.coordinate(source));
      axis.unlist_if_even();
    }
    if (axis.unit == "s") axis.unit.clear();  // The frames are no instants of the recording.
    axis.regridded = true;
    return axis;
  }

  Length max_lag_;
  std::vector<Index> sources_;
};

}  // namespace

std::vector<StageInfo> correlation_stages() {
  return {
      {"whiten", StageGroup::arrays, "Flattens the spectrum within a band and keeps its phase.",
       "With X = `rfft(x)`: `irfft` of `X / abs(X)` from `low` to `high`, both included, and of 0 elsewhere. With "
       "`smooth`, the divisor is the moving mean of `abs(X)` over that width, rounded to whole bins.",
       maker<Whiten>()},
      {"correlate", StageGroup::arrays, "Cross-correlates each vector with one vector of its frame.",
       "y[L + k] is the sum of `x[i + k] * conj(reference[i])` for k from -L to L, where L is `max_lag`. Nothing wraps "
       "around.",
       maker<Correlate>()},
      {"correlate_all", StageGroup::arrays, "Cross-correlates all pairs of vectors, and averages over the frames.",
       "Frame j is the mean over the frames of `correlate` with `reference: sources[j]`. A pair skips the frames in "
       "which either vector has no values.",
       maker<CorrelateAll>()},
  };
}

}  // namespace framepipe
