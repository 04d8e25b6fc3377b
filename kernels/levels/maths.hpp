// The arithmetic of the level steps, for both back ends.
#pragma once

#include <cstdint>
#include <numbers>

#include "kernels/levels/levels.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe::levels {

enum class Kind : std::uint8_t { mean, trend, rms, peak, scale, affine, clip, abs, power, sign, fill, db };

constexpr bool is_statistic(Kind kind) { return kind <= Kind::peak; }

/// A step as a kernel sees it. Tables run along `role` and start at the block's first point.
struct Step {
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
  std::array<Step, most_steps> steps;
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
};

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
}

template <Kind K>
FRAMEPIPE_HD double combined(double a, double b) {
  return K == Kind::peak ? (a > b ? a : b) : a + b;
}

template <Kind K, class V>
FRAMEPIPE_HD void merge(Sums& into, const Sums& other) {
  for_each_sum<K, V>([&](double Sums::*sum) { into.*sum = combined<K>(into.*sum, other.*sum); });
}

/// Free of branches, so that it vectorises. Without `Masked`, x must not be missing.
template <Kind K, bool Masked = true, class V>
FRAMEPIPE_HD void add(Sums& sums, V x, double t) {
  const bool skip = Masked && is_missing(x);
  const double re = skip ? RealOf<V>{} : real_part(x);
  const double im = skip ? RealOf<V>{} : imaginary_part(x);
  if constexpr (K != Kind::peak) sums.n += skip ? 0.0 : 1.0;
  if constexpr (K >= Kind::rms) {
    sums.re = combined<K>(sums.re, is_complex<V> ? re * re + im * im : re * re);
  } else {
    sums.re += re;
    if constexpr (is_complex<V>) sums.im += im;
  }
  if constexpr (K == Kind::trend) {
    const double counted = skip ? 0.0 : t;
    sums.t += counted;
    sums.tt += counted * counted;
    sums.t_re += t * re;
    if constexpr (is_complex<V>) sums.t_im += t * im;
  }
}

template <Kind K, class V>
FRAMEPIPE_HD Fit fit_of(const Sums& s) {
  if constexpr (K >= Kind::rms) {
    const double size = std::sqrt(K == Kind::rms ? s.re / s.n : s.re);
    return {size > 0 ? size : 1, 0, 0, 0};
  } else if constexpr (K == Kind::mean) {
    return {s.re / s.n, is_complex<V> ? s.im / s.n : 0, 0, 0};
  } else {
    const double spread = s.n * s.tt - s.t * s.t;
    const double inverse = s.n > 1 && spread > 0 ? 1 / spread : 0;
    const double slope_re = (s.n * s.t_re - s.t * s.re) * inverse;
    const double slope_im = is_complex<V> ? (s.n * s.t_im - s.t * s.im) * inverse : 0;
    return {(s.re - slope_re * s.t) / s.n, is_complex<V> ? (s.im - slope_im * s.t) / s.n : 0, slope_re, slope_im};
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
