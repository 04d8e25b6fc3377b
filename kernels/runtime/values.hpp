// The four types that operations compute in, usable on both back ends.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "base/type.hpp"

namespace framepipe {

/// Laid out like cuFFT's. std::complex is not usable in kernels, and its product is slow.
template <class T>
struct alignas(2 * sizeof(T)) Complex {
  T re;
  T im;

  friend FRAMEPIPE_HD Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend FRAMEPIPE_HD Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend FRAMEPIPE_HD Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  friend FRAMEPIPE_HD Complex operator*(Complex a, T b) { return {a.re * b, a.im * b}; }
  friend FRAMEPIPE_HD Complex& operator+=(Complex& a, Complex b) { return a = a + b; }
};

template <class V>
struct ValueTraits {
  using Real = V;
};
template <class T>
struct ValueTraits<Complex<T>> {
  using Real = T;
};

template <class V>
using RealOf = typename ValueTraits<V>::Real;
template <class V>
inline constexpr bool is_complex = !std::is_same_v<V, RealOf<V>>;
template <class V>
inline constexpr Type type_of{sizeof(RealOf<V>) == 4 ? Scalar::f32 : Scalar::f64, is_complex<V>};

template <class V>
FRAMEPIPE_HD V conjugate(V x) {
  if constexpr (is_complex<V>) x.im = -x.im;
  return x;
}

template <class V>
FRAMEPIPE_HD RealOf<V> real_part(V x) {
  if constexpr (is_complex<V>) {
    return x.re;
  } else {
    return x;
  }
}

template <class V>
FRAMEPIPE_HD RealOf<V> imaginary_part([[maybe_unused]] V x) {
  if constexpr (is_complex<V>) {
    return x.im;
  } else {
    return 0;
  }
}

/// A real V drops `im`.
template <class V, class Re, class Im>
FRAMEPIPE_HD V make_value(Re re, [[maybe_unused]] Im im) {
  if constexpr (is_complex<V>) {
    return {static_cast<RealOf<V>>(re), static_cast<RealOf<V>>(im)};
  } else {
    return static_cast<V>(re);
  }
}

/// |x|, also where |x|^2 is beyond the type. Unlike std::hypot, it vectorises.
template <class V>
FRAMEPIPE_HD RealOf<V> magnitude(V x) {
  using T = RealOf<V>;
  if constexpr (is_complex<V>) {
    const T size = std::abs(x.re) + std::abs(x.im);
    constexpr T large = sizeof(T) == 4 ? 0x1p40 : 0x1p400;
    constexpr T far = sizeof(T) == 4 ? 0x1p80 : 0x1p600;
    const T scale = size > large ? 1 / far : size < 1 / large ? far : T(1);
    const T undo = size > large ? far : size < 1 / large ? 1 / far : T(1);
    const V scaled = x * scale;
    return std::sqrt(scaled.re * scaled.re + scaled.im * scaled.im) * undo;
  } else {
    return std::abs(x);
  }
}

/// |x|^2
template <class V>
FRAMEPIPE_HD RealOf<V> squared(V x) {
  if constexpr (is_complex<V>) {
    return x.re * x.re + x.im * x.im;
  } else {
    return x * x;
  }
}

/// A complex value is missing if either part is NaN.
template <class V>
FRAMEPIPE_HD bool is_missing(V x) {
  if constexpr (is_complex<V>) {
    return is_missing(x.re) || is_missing(x.im);
  } else {
    return x != x;  // NOLINT(misc-redundant-expression): unlike std::isnan, this always vectorises.
  }
}

template <class V>
FRAMEPIPE_HD V missing_value() {
  constexpr auto nan = std::numeric_limits<RealOf<V>>::quiet_NaN();
  if constexpr (is_complex<V>) {
    return {nan, nan};
  } else {
    return nan;
  }
}

/// Calls `f(float{})` or `f(double{})`.
template <class F>
decltype(auto) with_precision(Scalar scalar, F&& f) {
  return scalar == Scalar::f32 ? f(float{}) : f(double{});
}

/// Calls `f` with a zero of the computing type that `type` names, real or complex.
template <class F>
decltype(auto) with_value_type(Type type, F&& f) {
  return with_precision(type.scalar,
                        [&]<class T>(T) -> decltype(auto) { return type.complex ? f(Complex<T>{}) : f(T{}); });
}

}  // namespace framepipe
