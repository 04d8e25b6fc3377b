// Where each result lies among the inputs, for both back ends.
#pragma once

#include <algorithm>
#include <numbers>

#include "kernels/runtime/values.hpp"
#include "kernels/runtime/walk.hpp"
#include "kernels/warp/warp.hpp"

namespace framepipe::warping {

/// Places that are this close, in points, are the same.
inline constexpr double rounding = 1e-7;

template <class V>
FRAMEPIPE_HD V blend(V low, V high, RealOf<V> fraction) {
  const V between = low + (high - low) * fraction;
  const auto part = [&](RealOf<V> of_between, RealOf<V> of_low, RealOf<V> of_high) {
    const RealOf<V> nearest = fraction < RealOf<V>{0.5} ? of_low : of_high;
    return is_missing(of_between) ? nearest : of_between;
  };
  return make_value<V>(part(real_part(between), real_part(low), real_part(high)),
                       part(imaginary_part(between), imaginary_part(low), imaginary_part(high)));
}

/// Output sample k lies `fraction` of the way from input sample k + `whole` to the next.
struct Slide {
  Index whole;
  double fraction;

  FRAMEPIPE_HD Index reach() const { return fraction > 0 ? 1 : 0; }
  /// The outputs that lie within a vector of `length`.
  FRAMEPIPE_HD Range covered(Index length) const { return {-whole, length - whole - reach()}; }
};

/// An output point lies `fraction` of the way from the mean of `low` inputs, from `first` on, to that of the next
/// `high`.
struct Between {
  Index first;
  int low;
  int high;
  double fraction;
};

struct Regridding {
  Role along;
  Index inputs;
  double spacing;
  const Between* table;  ///< Null where the input is even.
  bool averages;         ///< Whether any inputs share a place.

  FRAMEPIPE_HD Between at(Index point) const {
    if (table != nullptr) return table[point];
    const double place = static_cast<double>(point) * spacing;
    const Index first = std::min(static_cast<Index>(place), inputs - 2);
    return {first, 1, 1, std::min(place - static_cast<double>(first), 1.0)};
  }
};

template <class V>
FRAMEPIPE_HD V mean_of_present(const V* values, Index stride, int count) {
  if (count == 1) return *values;
  Complex<double> sum{0, 0};
  double present = 0;
  for (int i = 0; i < count; ++i) {
    const V x = values[i * stride];
    if (is_missing(x)) continue;
    sum += {real_part(x), imaginary_part(x)};
    ++present;
  }
  return make_value<V>(sum.re / present, sum.im / present);
}

/// `first` points at the input `between.first`.
template <class V>
FRAMEPIPE_HD V value_between(const V* first, Index stride, const Between& between) {
  return blend(mean_of_present(first, stride, between.low),
               mean_of_present(first + between.low * stride, stride, between.high),
               static_cast<RealOf<V>>(between.fraction));
}

/// The four inputs around a pixel.
template <class T>
struct Patch {
  Index offset = -1;  ///< Of the first, within its frame of the block. Negative outside the sector.
  Index to_next_beam = 0;
  T across = 0;
  T along = 0;

  template <class V>
  FRAMEPIPE_HD V value(const V* frame, Index sample_stride) const {
    if (offset < 0) return missing_value<V>();
    const V* near = frame + offset;
    const V* far = near + to_next_beam;
    return blend(blend(near[0], near[sample_stride], along), blend(far[0], far[sample_stride], along), across);
  }
};

/// Finds pixels in a block that has all beams, and the ranges from `first_sample` on.
class Fan {
 public:
  Fan(const Sector& sector, const Shape& stride, Index first_sample)
      : angles_(sector.angles),
        ranges_(sector.ranges),
        per_angle_(1 / angles_.step),
        per_range_(1 / ranges_.step),
        turn_(2 * std::numbers::pi / std::abs(angles_.step)),
        per_turn_(1 / turn_),
        // The last beam of a whole circle adjoins the first.
        last_beam_(angles_.count - (std::abs(turn_ - static_cast<double>(angles_.count)) < 0.01 ? 0 : 1)),
        stride_(stride),
        first_sample_(first_sample) {}

  FRAMEPIPE_HD double sample_at(double range) const { return (range - ranges_.start) * per_range_; }
  FRAMEPIPE_HD double beam_at(double angle) const {
    const double beam = (angle - angles_.start) * per_angle_;
    return beam - turn_ * std::floor((beam + rounding) * per_turn_);
  }

  template <class T>
  FRAMEPIPE_HD Patch<T> patch_at(double beam, double sample) const {
    const bool in_range = sample >= -rounding && sample <= static_cast<double>(ranges_.count - 1) + rounding;
    if (!(in_range && (last_beam_ == angles_.count || beam <= static_cast<double>(last_beam_) + rounding))) return {};
    const Index v = std::min(static_cast<Index>(beam), last_beam_ - 1);
    const Index s = std::min(static_cast<Index>(sample), ranges_.count - 2);
    return {v * stride_.vector + (s - first_sample_) * stride_.sample,
            (v + 1 < angles_.count ? 1 : -v) * stride_.vector, static_cast<T>(beam - static_cast<double>(v)),
            static_cast<T>(sample - static_cast<double>(s))};
  }

  template <class T>
  FRAMEPIPE_HD Patch<T> patch_of_pixel(double x, double z) const {
    return patch_at<T>(beam_at(std::atan2(x, z)), sample_at(std::sqrt(x * x + z * z)));
  }

 private:
  EvenPoints angles_;
  EvenPoints ranges_;
  double per_angle_;
  double per_range_;
  double turn_;  ///< In beams.
  double per_turn_;
  Index last_beam_;
  Shape stride_;
  Index first_sample_;
};

/// Magnitudes order as their bits do, and integers have a maximum that vectorises, or is atomic.
template <class V>
using Loudness = std::conditional_t<sizeof(RealOf<V>) == 4, int, long long>;

/// Negative for a missing value.
template <class V>
FRAMEPIPE_HD Loudness<V> loudness_of(V x) {
  const RealOf<V> size = magnitude(x);
  return is_missing(size) ? -1 : __builtin_bit_cast(Loudness<V>, size);
}

/// The least loudness that is `fraction` of the peak's magnitude.
template <class V>
FRAMEPIPE_HD Loudness<V> onset_level(Loudness<V> peak, double fraction) {
  const double level = fraction * __builtin_bit_cast(RealOf<V>, peak);
  const auto rounded = static_cast<RealOf<V>>(level);
  return __builtin_bit_cast(Loudness<V>, rounded) + (rounded < level ? 1 : 0);
}

// `slides` has an entry for each vector of the whole array. Its vectors are `length` long.
void hang_cpu(const View& in, const View& out, const Slide* slides, Index length);
void hang_gpu(Context& context, const View& in, const View& out, const Slide* slides, Index length);
void align_cpu(const View& in, const View& out, double fraction, Index to);
void align_gpu(Context& context, const View& in, const View& out, double fraction, Index to);
void regrid_cpu(const View& in, const View& out, const Regridding& regridding);
void regrid_gpu(Context& context, const View& in, const View& out, const Regridding& regridding);
void scan_cpu(const View& in, const View& out, const Sector& sector);
void scan_gpu(Context& context, const View& in, const View& out, const Sector& sector);

}  // namespace framepipe::warping
