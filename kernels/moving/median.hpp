// What both back ends share for moving medians.
#pragma once

#include "kernels/moving/window.hpp"
#include "kernels/order/keys.hpp"
#include "kernels/runtime/context.hpp"
#include "kernels/runtime/lines.hpp"

namespace framepipe::moving {

/// The medians of one block. Both results cover the same points; one that is not wanted has null data.
template <class T>
struct Medians {
  Lines<const T> in;
  Lines<T> median;
  Lines<T> residual;  ///< x minus the median, or the magnitude of that if `magnitude`.
  Window window;
  bool magnitude;

  FRAMEPIPE_HD Index outputs() const { return median.length; }
  /// The index in `in` of the first result.
  FRAMEPIPE_HD Index offset() const { return median.first - in.first; }

  FRAMEPIPE_HD T median_at(T x, Level<T> level) const { return is_missing(x) ? x : level.value(); }
  FRAMEPIPE_HD T residual_at(T x, Level<T> level) const {
    return magnitude ? std::abs(level.subtracted_from(x)) : level.subtracted_from(x);
  }
};

template <class T>
FRAMEPIPE_HD bool is_spike(T distance, T usual, double threshold) {
  return distance > threshold * usual;
}

/// The last step of `despike`, for the points of `spread`, which holds the moving median of `distance` and receives the
/// result.
template <class T>
struct Spikes {
  Lines<const T> in;
  Lines<const T> median;
  Lines<const T> distance;
  Lines<T> spread;
  double threshold;

  FRAMEPIPE_HD T result(T x, T middle, T away, T usual) const { return is_spike(away, usual, threshold) ? middle : x; }
};

enum class MedianResult : std::uint8_t { median, residual, despiked };

/// A whole operation, which the GPU does in one kernel if the window is short.
template <class T>
struct ShortMedians {
  Lines<const T> in;
  Lines<T> out;
  Window window;
  MedianResult result;
  double threshold;
};

constexpr Index longest_short_median(Index value_bytes) { return value_bytes == 4 ? 190 : 46; }

template <class T>
void short_medians_on_gpu(Context& context, const ShortMedians<T>& job);
template <class T>
void medians_on_cpu(Context& context, const Medians<T>& medians);
template <class T>
void medians_on_gpu(Context& context, const Medians<T>& medians);
template <class T>
void replace_spikes_on_cpu(const Spikes<T>& spikes);
template <class T>
void replace_spikes_on_gpu(Context& context, const Spikes<T>& spikes);

/// For `lines` lines of `length` input points.
Index median_scratch_on_cpu(Index window, Index length, Index value_bytes);
Index median_scratch_on_gpu(Index window, Index length, Index lines, Index value_bytes);

}  // namespace framepipe::moving
