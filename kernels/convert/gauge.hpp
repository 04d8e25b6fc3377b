// Finds each vector's extremes, and what storing does to its values, for a RoundingGauge.
#pragma once

#include <algorithm>

#include "base/rounding.hpp"
#include "kernels/convert/maths.hpp"

namespace framepipe::conversion {

/// Each gives the value that reading back would.
struct ToCounts {
  double scale;
  double per_count;
  FRAMEPIPE_HD double operator()(double x) const { return std::rint(x * per_count) * scale; }
};
struct ToHalf {
  FRAMEPIPE_HD double operator()(double x) const { return from_half(to_half(static_cast<float>(x))); }
};
struct ToFloat {
  FRAMEPIPE_HD double operator()(double x) const { return static_cast<float>(x); }
};

template <class F>
void with_rounding(const Encoding& encoding, const F& f) {
  if (is_integer(encoding.scalar)) return f(ToCounts{encoding.scale, 1 / encoding.scale});
  return encoding.scalar == Scalar::f16 ? f(ToHalf{}) : f(ToFloat{});
}

/// Skips what is not finite, since every comparison with NaN fails.
template <class Rounding>
FRAMEPIPE_HD void include(double value, const Rounding& rounding, Extremes& in) {
  const double x = value + (value - value);
  const double change = std::abs(rounding(x) - x);
  in.lowest = x < in.lowest ? x : in.lowest;
  in.highest = x > in.highest ? x : in.highest;
  in.error = change > in.error ? change : in.error;
}

/// The GPU's threads for a block. Each reports its own extremes.
inline Index gauge_threads_at_most(const Shape& shape) {
  constexpr Index most_threads = Index{1} << 16;
  constexpr Index least_points = 256;
  return std::max(shape.vector, std::min(most_threads, count(shape) / least_points));
}

// Both take a real view, and add it to `encoding.gauge`.
void gauge_cpu(const View& values, const Encoding& encoding);
void gauge_gpu(Context& context, const View& values, const Encoding& encoding);

}  // namespace framepipe::conversion
