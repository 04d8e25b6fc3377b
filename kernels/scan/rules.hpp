// The rules of the scans, shared by both back ends. A line is taken in short runs: `advance` accumulates a cheap
// `Local` within a run, and `join` a precise `Carry` from run to run. `join` is associative, and zero bytes are its
// identity. `before_first` is a value that adds nothing when it precedes the line's first.
#pragma once

#include "kernels/runtime/values.hpp"

namespace framepipe::scan {

template <class V>
using Precise = std::conditional_t<is_complex<V>, Complex<double>, double>;

template <class To, class From>
FRAMEPIPE_HD To converted(From x) {
  if constexpr (is_complex<From>) {
    return {static_cast<RealOf<To>>(x.re), static_cast<RealOf<To>>(x.im)};
  } else {
    return static_cast<To>(x);
  }
}

/// The part that all rules share whose carry is a sum.
template <class V>
struct Summing {
  using In = V;
  using Out = V;
  using Local = V;
  using Carry = Precise<V>;
  static constexpr bool backward = false;
  static constexpr bool reduces = false;

  FRAMEPIPE_HD static Carry widen(Local local) { return converted<Carry>(local); }
  FRAMEPIPE_HD static Carry join(Carry a, Carry b) { return a + b; }
};

/// The running trapezoid sum.
template <class V>
struct Integral : Summing<V> {
  RealOf<V> half_step;

  FRAMEPIPE_HD V before_first(V x) const { return V{} - x; }
  FRAMEPIPE_HD V advance(V sum, V previous, V x) const { return sum + (previous + x); }
  FRAMEPIPE_HD V result(Precise<V> before, V sum, V /*x*/) const { return (converted<V>(before) + sum) * half_step; }
};

/// Counts the whole periods to add. The count is exact, so no error builds up along the line.
template <class T>
struct Unwrapping : Summing<T> {
  double period;
  T rounded_period;
  T per_period;

  FRAMEPIPE_HD T before_first(T x) const { return x; }
  FRAMEPIPE_HD T advance(T turns, T previous, T x) const {
    const T jump = (x - previous) * per_period;
    const T nearest = std::rint(jump);
    if (std::abs(jump - nearest) + T{1e-6} * std::abs(jump) < T{0.5}) return turns - nearest;
    // Rounding could decide this one wrongly. A jump of exactly half a period stays, as in NumPy.
    const double exact = (static_cast<double>(x) - static_cast<double>(previous)) / period;
    return turns - static_cast<T>(exact < 0 ? std::floor(exact + 0.5) : std::ceil(exact - 0.5));
  }
  FRAMEPIPE_HD T result(double before, T turns, T x) const {
    return x + (static_cast<T>(before) + turns) * rounded_period;
  }
};

/// The angle of the sum of x[i+1] * conj(x[i]), scaled: one result per line.
template <class V>
struct MeanFrequency : Summing<V> {
  using Out = RealOf<V>;
  static constexpr bool reduces = true;
  double per_radian;

  FRAMEPIPE_HD V before_first(V /*x*/) const { return {}; }
  FRAMEPIPE_HD V advance(V sum, V previous, V x) const { return sum + x * conjugate(previous); }
  FRAMEPIPE_HD Out reduced(Precise<V> sum) const {
    if constexpr (is_complex<V>) {
      return std::atan2(static_cast<Out>(sum.im), static_cast<Out>(sum.re)) * static_cast<Out>(per_radian);
    } else {
      return static_cast<Out>(sum < 0 ? M_PI * per_radian : 0);
    }
  }
};

/// The last value that was present, and how many points ago.
template <class T, class Distance>
struct LastSeen {
  Distance distance;
  T value;
  int found;
};

template <class T>
struct Remembering {
  using Local = LastSeen<T, int>;
  using Carry = LastSeen<T, Index>;
  static constexpr bool reduces = false;

  FRAMEPIPE_HD static Carry widen(Local local) { return {local.distance, local.value, local.found}; }
  FRAMEPIPE_HD static Carry join(Carry a, Carry b) {
    return b.found != 0 ? b : Carry{a.distance + b.distance, a.value, a.found};
  }
  FRAMEPIPE_HD static Local after(Local seen, bool present, T x) {
    return {present ? 0 : seen.distance + 1, present ? x : seen.value, present ? 1 : seen.found};
  }
  /// As {value or NaN, distance}.
  FRAMEPIPE_HD static Complex<T> nearest(Carry before, Local seen) {
    const Complex<T> earlier{before.found != 0 ? before.value : missing_value<T>(), static_cast<T>(before.distance)};
    return {seen.found != 0 ? seen.value : earlier.re,
            static_cast<T>(seen.distance) + (seen.found != 0 ? 0 : earlier.im)};
  }
};

/// The first half of linear filling: gives each point the last value up to it, and the distance to that.
template <class V>
struct LookBack : Remembering<RealOf<V>> {
  using T = RealOf<V>;
  using In = V;
  using Out = Complex<T>;
  using typename Remembering<T>::Local;
  using typename Remembering<T>::Carry;
  static constexpr bool backward = false;
  bool imaginary;  ///< Which part of complex values to take.

  FRAMEPIPE_HD In before_first(In x) const { return x; }
  FRAMEPIPE_HD Local advance(Local seen, In /*previous*/, In x) const {
    if constexpr (is_complex<V>) {
      return this->after(seen, !is_missing(x), imaginary ? x.im : x.re);
    } else {
      return this->after(seen, !is_missing(x), x);
    }
  }
  FRAMEPIPE_HD Out result(Carry before, Local seen, In /*x*/) const { return this->nearest(before, seen); }
};

/// The second half: finds the next value, and interpolates.
template <class T>
struct Interpolate : Remembering<T> {
  using In = Complex<T>;
  using Out = T;
  using typename Remembering<T>::Local;
  using typename Remembering<T>::Carry;
  static constexpr bool backward = true;
  T empty_value;

  FRAMEPIPE_HD In before_first(In x) const { return x; }
  FRAMEPIPE_HD Local advance(Local seen, In /*previous*/, In x) const { return this->after(seen, x.im == 0, x.re); }
  FRAMEPIPE_HD T result(Carry before, Local seen, In last) const {
    if (last.im == 0) return last.re;
    const Complex<T> next = this->nearest(before, seen);
    if (is_missing(next.re)) return is_missing(last.re) ? empty_value : last.re;
    if (is_missing(last.re) || last.re == next.re) return next.re;
    return last.re + (next.re - last.re) * (last.im / (last.im + next.im));
  }
};

}  // namespace framepipe::scan

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
// clang-format off
/// Calls `X(rule)` for each rule.
#define FRAMEPIPE_SCAN_RULES_IN(X, T) \
  X(Integral<T>) X(Integral<Complex<T>>) X(Unwrapping<T>) X(MeanFrequency<T>) X(MeanFrequency<Complex<T>>) \
  X(LookBack<T>) X(LookBack<Complex<T>>) X(Interpolate<T>)
// clang-format on
#define FRAMEPIPE_SCAN_RULES(X) FRAMEPIPE_SCAN_RULES_IN(X, float) FRAMEPIPE_SCAN_RULES_IN(X, double)
// NOLINTEND(bugprone-macro-parentheses)
