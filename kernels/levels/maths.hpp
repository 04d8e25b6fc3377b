// The arithmetic of the level steps, for both back ends.
#pragma once

#include <cstdint>
#include <numbers>

#include "kernels/levels/levels.hpp"
#include "kernels/runtime/squares.hpp"

namespace framepipe::levels {

enum class Kind : std::uint8_t { mean, trend, rms, peak, scale, affine, clip, abs, power, sign, fill, db };

constexpr bool is_statistic(Kind kind) { return kind <= Kind::peak; }

/// A step as a kernel sees it. Tables run along `role` and start at the block's first point.
struct LevelStep {
  Kind kind;
  Role role;
  double a;               ///< scale, affine: the factor. clip: the lowest. fill: the value. db: the reference.
  double b;               ///< affine: the offset. clip: the highest. db: the lowest.
  double c;               ///< db: decibels per doubling.
  const void* table;      ///< Takes the place of `a`: doubles for affine, else in the computing precision.
  const double* offsets;  ///< Takes the place of `b`, whenever an affine step has a table.
};

/// Steps that run in one trip through memory. All their statistics are along one role.
struct Program {
  static constexpr int most_steps = 8;
  static constexpr int most_statistics = 3;
  std::array<LevelStep, most_steps> steps;
  int size = 0;
  int statistics = 0;
  Role along = Role::sample;
  double centre = 0;  ///< The middle of the whole line, counted from the block's first point.
};

inline int step_of_statistic(const Program& program, int statistic) {
  int step = 0;
  while (!is_statistic(program.steps.at(static_cast<std::size_t>(step)).kind) || statistic-- > 0) ++step;
  return step;
}

/// In double, since a small signal on a large offset or ramp must survive. t is a point's distance from the middle.
struct alignas(16) Sums {
  double n, re, im, t, tt, t_re, t_im;
  /// Sums of a float64 constant are not exact, so this holds the real part that all values share: see `shared`. For a
  /// mean, `t_im` does so for the imaginary part. It stays 0 for float32.
  double common;

  // For the rms and the peak, `re` holds the plain squares, and `t` and `tt` those of float64 scaled as tiny and huge.
  FRAMEPIPE_HD double squares(Size size) const { return size == Size::tiny ? t : size == Size::huge ? tt : re; }
};

/// Stands for a common value of 0, since 0 stands for no values.
inline constexpr double common_zero = std::numeric_limits<double>::min();

/// The common value of two groups; missing if they have none.
FRAMEPIPE_HD double shared(double a, double b) { return a == 0 ? b : b == 0 || a == b ? a : missing_value<double>(); }

struct alignas(16) Fit {
  double re, im, slope_re, slope_im;
};

/// What a line keeps for one statistic: sums while gathering, then the fit.
union State {
  Sums sums;
  Fit fit;
};

/// Calls `f` with a pointer to each member of Sums that the statistic uses.
template <Kind K, class V, class F>
FRAMEPIPE_HD void for_each_sum(F&& f) {
  if constexpr (K != Kind::peak) f(&Sums::n);
  f(&Sums::re);
  if constexpr (is_complex<V> && K <= Kind::trend) f(&Sums::im);
  if constexpr (K == Kind::trend) {
    f(&Sums::t);
    f(&Sums::tt);
    f(&Sums::t_re);
    if constexpr (is_complex<V>) f(&Sums::t_im);
  }
  if constexpr (is_float64<V> && K >= Kind::rms) {
    f(&Sums::t);
    f(&Sums::tt);
  } else if constexpr (is_float64<V>) {
    f(&Sums::common);
    if constexpr (is_complex<V> && K == Kind::mean) f(&Sums::t_im);
  }
}

template <Kind K>
FRAMEPIPE_HD double combined(double Sums::*sum, double a, double b) {
  if (sum == &Sums::common || (K == Kind::mean && sum == &Sums::t_im)) return shared(a, b);
  return K == Kind::peak ? (a > b ? a : b) : a + b;
}

template <Kind K, class V>
FRAMEPIPE_HD void merge(Sums& into, const Sums& other) {
  for_each_sum<K, V>([&](double Sums::*sum) { into.*sum = combined<K>(sum, into.*sum, other.*sum); });
}

/// Free of branches, so that it vectorises. Without `Masked`, x must not be missing.
template <Kind K, bool Masked = true, class V>
FRAMEPIPE_HD void add(Sums& sums, V x, double t) {
  const bool skip = Masked && is_missing(x);
  const double re = skip ? RealOf<V>{} : real_part(x);
  const double im = skip ? RealOf<V>{} : imaginary_part(x);
  if constexpr (K != Kind::peak) sums.n += skip ? 0.0 : 1.0;
  if constexpr (K >= Kind::rms) {
    const auto add_square = [&](double Sums::*sum, Size size) {
      const double scale = scale_of<double>(size);
      sums.*sum =
          combined<K>(sum, sums.*sum, is_complex<V> ? squared(re * scale) + squared(im * scale) : squared(re * scale));
    };
    add_square(&Sums::re, Size::ordinary);
    if constexpr (is_float64<V>) {
      add_square(&Sums::t, Size::tiny);
      add_square(&Sums::tt, Size::huge);
    }
  } else {
    sums.re += re;
    if constexpr (is_complex<V>) sums.im += im;
    if constexpr (is_float64<V>) {
      const auto own = [skip](double part) { return skip ? 0 : part == 0 ? common_zero : part; };
      sums.common = shared(sums.common, own(re));
      if constexpr (is_complex<V> && K == Kind::mean) sums.t_im = shared(sums.t_im, own(im));
    }
  }
  if constexpr (K == Kind::trend) {
    const double counted = skip ? 0.0 : t;
    sums.t += counted;
    sums.tt += counted * counted;
    sums.t_re += t * re;
    if constexpr (is_complex<V>) sums.t_im += t * im;
  }
}

FRAMEPIPE_HD bool is_constant(double common) { return std::abs(common) > common_zero; }

FRAMEPIPE_HD double mean_of(double sum, double n, double common) { return is_constant(common) ? common : sum / n; }

struct StraightLine {
  double middle;
  double slope;
};

/// Of one part. A constant has a slope of exactly 0.
FRAMEPIPE_HD StraightLine line_through(const Sums& s, double sum, double moment, double inverse_spread, double common) {
  if (is_constant(common)) return {common, 0};
  double slope = (s.n * moment - s.t * sum) * inverse_spread;
  // The sum of a float32 constant is exact, but on a long line its moment is not.
  if (s.common == 0 && std::abs(slope) * s.n * s.n < 0x1p-32 * std::abs(sum)) {
    if (const double mean = sum / s.n; mean == static_cast<float>(mean)) slope = 0;
  }
  return {(sum - slope * s.t) / s.n, slope};
}

/// The sums of float32 may also be taken as those of float64.
template <Kind K, class V>
FRAMEPIPE_HD Fit fit_of(const Sums& s) {
  if constexpr (K >= Kind::rms) {
    const Size size = is_float64<V> ? size_of_squares(s.re) : Size::ordinary;
    const double root = std::sqrt(K == Kind::rms ? s.squares(size) / s.n : s.squares(size));
    return {root > 0 ? root * inverse_scale_of<double>(size) : 1, 0, 0, 0};
  } else if constexpr (K == Kind::mean) {
    return {mean_of(s.re, s.n, s.common), is_complex<V> ? mean_of(s.im, s.n, s.t_im) : 0, 0, 0};
  } else {
    const double spread = s.n * s.tt - s.t * s.t;
    const double inverse = s.n > 1 && spread > 0 ? 1 / spread : 0;
    const StraightLine re = line_through(s, s.re, s.t_re, inverse, s.common);
    const StraightLine im = is_complex<V> ? line_through(s, s.im, s.t_im, inverse, 0) : StraightLine{};
    return {re.middle, im.middle, re.slope, im.slope};
  }
}

/// Applies a line's fit to its values.
template <Kind K, class V>
struct Removal {
  RealOf<V> size;

  static FRAMEPIPE_HD Removal from(const Fit& fit) { return {static_cast<RealOf<V>>(fit.re)}; }
  FRAMEPIPE_HD V operator()(V x, double /*t*/) const {
    return make_value<V>(real_part(x) / size, imaginary_part(x) / size);
  }
};

/// The mean is kept as two values, because one float32 is too coarse beside a large offset.
template <class V>
struct Removal<Kind::mean, V> {
  V high;
  V low;

  static FRAMEPIPE_HD Removal from(const Fit& fit) {
    const V rounded = make_value<V>(fit.re, fit.im);
    return {rounded, make_value<V>(fit.re - real_part(rounded), fit.im - imaginary_part(rounded))};
  }
  FRAMEPIPE_HD V operator()(V x, double /*t*/) const { return (x - high) - low; }
};

template <class V>
struct Removal<Kind::trend, V> {
  Fit fit;

  static FRAMEPIPE_HD Removal from(const Fit& fit) { return {fit}; }
  FRAMEPIPE_HD V operator()(V x, double t) const {
    return make_value<V>(real_part(x) - (fit.re + fit.slope_re * t), imaginary_part(x) - (fit.im + fit.slope_im * t));
  }
};

template <Kind K>
using KindTag = std::integral_constant<Kind, K>;

/// Calls `f(KindTag<kind>{})` for a statistic.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class F>
FRAMEPIPE_HD void with_statistic(Kind kind, F&& f) {
  switch (kind) {
    case Kind::mean: return f(KindTag<Kind::mean>{});
    case Kind::trend: return f(KindTag<Kind::trend>{});
    case Kind::rms: return f(KindTag<Kind::rms>{});
    default: return f(KindTag<Kind::peak>{});
  }
}

template <class V>
FRAMEPIPE_HD V affine(V x, double factor, double offset) {
  return make_value<V>(real_part(x) * factor + offset, imaginary_part(x) * factor);
}

/// The comparisons are false for a missing value, which so stays missing. Likewise in `sign_of`.
template <class T>
FRAMEPIPE_HD T clipped(T x, T lowest, T highest) {
  return x < lowest ? lowest : x > highest ? highest : x;
}

template <class V>
FRAMEPIPE_HD V sign_of(V x) {
  if constexpr (is_complex<V>) {
    const RealOf<V> size = magnitude(x);
    return size == 0 ? V{} : V{x.re / size, x.im / size};
  } else {
    return x > 0 ? V{1} : x < 0 ? V{-1} : x;
  }
}

/// Whether a db step can do with the ratios to its reference: none overflows, and any that vanishes is below the range.
template <class T>
FRAMEPIPE_HD bool ratios_suffice(const LevelStep& step) {
  const bool fits = step.table != nullptr || (step.a >= 1 && step.a <= std::numeric_limits<T>::max());
  return fits && step.b >= step.c * std::numeric_limits<T>::min_exponent;
}

template <class T>
FRAMEPIPE_HD bool ratio_is_lost(T x, T reference) {
  const T ratio = std::abs(x) / reference;
  return x != 0 && (ratio < std::numeric_limits<T>::min() || ratio > std::numeric_limits<T>::max());
}

template <class V>
FRAMEPIPE_HD V filled(V x, RealOf<V> value) {
  return is_missing(x) ? make_value<V>(value, 0) : x;
}

template <class T>
FRAMEPIPE_HD T weight_at(const Weights& weights, Index point, Index length) {
  using Form = Weights::Kind;
  const double per_point = length > 1 ? 1 / static_cast<double>(length - 1) : 0;
  if (weights.kind == Form::ramp) {
    const double u = static_cast<double>(point) * per_point;
    const T absorption = std::exp(static_cast<T>(u * weights.db * (std::numbers::ln10 / 20)));
    return weights.power == 0 ? absorption : std::pow(static_cast<T>(u), static_cast<T>(weights.power)) * absorption;
  }
  const double edge = static_cast<double>(2 * point < length ? point : length - 1 - point) * per_point;
  if (length == 1 || (weights.kind == Form::tukey && edge >= weights.fraction)) return 1;
  const T cosine =
      std::cos(static_cast<T>(edge * (std::numbers::pi / (weights.kind == Form::tukey ? weights.fraction : 0.5))));
  if (weights.kind == Form::hamming) return T(0.54) - T(0.46) * cosine;
  if (weights.kind == Form::blackman) return T(0.42) - cosine / 2 + T(0.08) * (2 * cosine * cosine - 1);
  return (1 - cosine) / 2;
}

}  // namespace framepipe::levels
