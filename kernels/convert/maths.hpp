#pragma once

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

#include "kernels/convert/convert.hpp"
#include "kernels/runtime/context.hpp"
#include "kernels/runtime/map.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe::conversion {

struct Half {
  std::uint16_t bits;
};

template <class To, class From>
FRAMEPIPE_HD To reinterpret(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

FRAMEPIPE_HD float from_half(Half half) {
#ifdef __CUDA_ARCH__
  return __half2float(__ushort_as_half(half.bits));
#else
  // Without branches, and without float32 subnormals, which the CPU workers flush.
  const std::uint32_t size = half.bits & 0x7fffU;
  const std::uint32_t normal = (size << 13U) + (size >= 0x7c00U ? 224U << 23U : 112U << 23U);
  const auto subnormal = reinterpret<std::uint32_t>(static_cast<float>(static_cast<int>(size)) * 0x1p-24F);
  return reinterpret<float>((size < 0x400U ? subnormal : normal) | (half.bits & 0x8000U) << 16U);
#endif
}

/// Rounds to nearest, ties to even.
FRAMEPIPE_HD Half to_half(float x) {
#ifdef __CUDA_ARCH__
  return {__half_as_ushort(__float2half_rn(x))};
#else
  const auto bits = reinterpret<std::uint32_t>(x);
  const std::uint32_t size = bits & 0x7fffffffU;
  const std::uint32_t normal = (size - (112U << 23U) + 0xfffU + (size >> 13U & 1U)) >> 13U;
  const std::uint32_t subnormal = reinterpret<std::uint32_t>(std::abs(x) + 0.5F) - reinterpret<std::uint32_t>(0.5F);
  const std::uint32_t special = size > 0x7f800000U ? 0x7e00U : 0x7c00U;
  const std::uint32_t result = size >= 143U << 23U ? special : size < 113U << 23U ? subnormal : normal;
  return {static_cast<std::uint16_t>(result | (bits >> 16U & 0x8000U))};
#endif
}

template <class T, class Stored>
FRAMEPIPE_HD T widened(Stored x) {
  if constexpr (std::is_same_v<Stored, Half>) {
    return from_half(x);
  } else {
    return static_cast<T>(x);
  }
}

template <class F>
void with_stored_type(Scalar scalar, const F& f) {
  switch (scalar) {
    case Scalar::i8: return f(std::int8_t{});
    case Scalar::u8: return f(std::uint8_t{});
    case Scalar::i16: return f(std::int16_t{});
    case Scalar::u16: return f(std::uint16_t{});
    case Scalar::i32: return f(std::int32_t{});
    case Scalar::u32: return f(std::uint32_t{});
    case Scalar::i64: return f(std::int64_t{});
    case Scalar::u64: return f(std::uint64_t{});
    case Scalar::f16: return f(Half{});
    case Scalar::f32: return f(float{});
    case Scalar::f64: return f(double{});
  }
}

template <class Stored, class T>
struct Widen {
  using In = Stored;
  using Out = T;
  FRAMEPIPE_HD T operator()(Stored x) const { return widened<T>(x); }
};

/// MissingMarks in a back end's memory.
struct Marks {
  double first;  ///< NaN if there is no marker.
  const double* others;
  int other_count;
  double lowest;
  double highest;
};

/// `markers` points to a copy of `marks.markers`.
inline Marks marks_at(const MissingMarks& marks, const double* markers) {
  const auto count = static_cast<int>(marks.markers.size());
  if (count == 0) return {missing_value<double>(), nullptr, 0, marks.lowest, marks.highest};
  return {marks.markers.front(), markers + 1, count - 1, marks.lowest, marks.highest};
}

/// Whether a widened number is NaN or marked as missing. Without `Several` markers it has no branch, and vectorises.
template <class T, bool Several>
struct IsMarked {
  T first;
  T lowest;
  T highest;
  const double* others;
  int other_count;

  FRAMEPIPE_HD explicit IsMarked(const Marks& marks)
      : first(static_cast<T>(marks.first)),
        lowest(static_cast<T>(marks.lowest)),
        highest(static_cast<T>(marks.highest)),
        others(marks.others),
        other_count(marks.other_count) {}

  FRAMEPIPE_HD int outside(T x) const { return (int{x >= lowest} & int{x <= highest}) ^ 1; }
  FRAMEPIPE_HD int is_marker(T x) const {
    int found{x == first};
    if constexpr (Several) {
      for (int i = 0; i < other_count; ++i) found |= int{x == static_cast<T>(others[i])};
    }
    return found;
  }

  FRAMEPIPE_HD bool operator()(T x) const { return (outside(x) | is_marker(x)) != 0; }
  /// A marker must be in both parts of a complex number.
  FRAMEPIPE_HD bool operator()(T re, T im) const {
    return (outside(re) | outside(im) | (is_marker(re) & int{re == im})) != 0;
  }
};

/// Calls `f` with the fastest test that serves.
template <class T, class F>
decltype(auto) with_mark_test(const Marks& marks, const F& f) {
  return marks.other_count > 0 ? f(IsMarked<T, true>(marks)) : f(IsMarked<T, false>(marks));
}

/// A Decoding in a back end's memory. Lists have a stride of 0 if one entry serves all.
struct Calibration {
  const double* scale;
  const double* offset;
  Index scale_stride;
  Index offset_stride;
  Marks marks;
  const Index* lengths;
  Index lengths_per_frame;
};

/// Runs on widened values, in place.
template <class V, class Test>
struct Calibrate {
  using In = V;
  using Out = V;
  Calibration with;
  Test is_marked;

  FRAMEPIPE_HD V operator()(V x, const Position& at) const {
    using T = RealOf<V>;
    const bool beyond =
        with.lengths != nullptr && at.sample >= with.lengths[at.frame * with.lengths_per_frame + at.vector];
    const double scale = with.scale[at.vector * with.scale_stride];
    const double offset = with.offset[at.vector * with.offset_stride];
    if constexpr (is_complex<V>) {
      if (beyond || is_marked(x.re, x.im)) return missing_value<V>();
      return {static_cast<T>(x.re * scale + offset), static_cast<T>(x.im * scale)};
    } else {
      return beyond || is_marked(x) ? missing_value<V>() : static_cast<T>(x * scale + offset);
    }
  }
};

/// The same for one scale and offset, and no lengths: it needs no positions, so it vectorises.
template <class T, class Test>
struct CalibrateAlike {
  using In = T;
  using Out = T;
  double scale;
  double offset;
  Test is_marked;
  FRAMEPIPE_HD T operator()(T x) const {
    return is_marked(x) ? missing_value<T>() : static_cast<T>(x * scale + offset);
  }
};

/// The members of `Losses` for one call.
struct LossCounts {
  unsigned long long clipped = 0;
  unsigned long long missing = 0;
  unsigned long long rounded = 0;
  unsigned long long large = 0;
};

template <class T, class Stored>
struct Narrow {
  using In = T;
  using Out = Stored;
  double scale;
  LossCounts* losses;
  LossCounts own{};

  FRAMEPIPE_HD void count_overflow(double x, double least_infinite) {
    own.clipped += std::abs(x) >= least_infinite && std::abs(x) <= std::numeric_limits<double>::max() ? 1 : 0;
  }

  FRAMEPIPE_HD Stored operator()(T x) {
    const double scaled = scale == 1 ? x : x / scale;
    if constexpr (std::is_same_v<Stored, Half>) {
      count_overflow(scaled, 0x1.ffep15);
      return to_half(static_cast<float>(scaled));
    } else if constexpr (std::is_floating_point_v<Stored>) {
      if constexpr (std::is_same_v<Stored, float>) count_overflow(scaled, 0x1.ffffffp127);
      return static_cast<Stored>(scaled);
    } else {
      using Limits = std::numeric_limits<Stored>;
      constexpr auto lowest = static_cast<double>(Limits::min());
      // The largest 64-bit integers are not doubles, but the power of two above them is.
      constexpr double above_highest = 2 * static_cast<double>(Limits::max() / 2 + 1);  // NOLINT(*-division)
      const double rounded = std::rint(scaled);
      const bool fits = rounded >= lowest && rounded < above_highest;
      own.missing += is_missing(x) ? 1 : 0;
      own.clipped += rounded < lowest || rounded >= above_highest ? 1 : 0;
      own.rounded |= rounded != scaled ? 1U : 0U;
      own.large |= std::abs(rounded) >= Losses::few_counts ? 1U : 0U;
      return fits ? static_cast<Stored>(rounded) : rounded > 0 ? Limits::max() : Limits::min();
    }
  }

  FRAMEPIPE_HD void flush() const {
    add_to_counter(&losses->clipped, own.clipped);
    add_to_counter(&losses->missing, own.missing);
    raise_flag(&losses->rounded, own.rounded);
    raise_flag(&losses->large, own.large);
  }
};

// All but `calibrate` take real views.
void widen_cpu(const View& in, const View& out);
void widen_gpu(Context& context, const View& in, const View& out);
void calibrate_cpu(const View& in, const View& out, const Calibration& calibration);
void calibrate_gpu(Context& context, const View& in, const View& out, const Calibration& calibration);
void narrow_cpu(const View& in, const View& out, double scale, LossCounts* losses);
void narrow_gpu(Context& context, const View& in, const View& out, double scale, LossCounts* losses);

}  // namespace framepipe::conversion
