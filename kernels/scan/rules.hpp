// The rules of the scans, shared by both back ends. A line is taken in short runs: `advance` accumulates a cheap
// `Local` within a run, and `join` a precise `Carry` from run to run. `join` is associative, and zero bytes are its
// identity. `before_first` is a value that adds nothing when it precedes the line's first.
#pragma once

#include "kernels/runtime/exponent.hpp"
#include "kernels/runtime/squares.hpp"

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

/// Sums of products, for each `Size` that values of T may have. In double, those of float32 are all ordinary.
template <class T>
struct Products {
  static constexpr int sizes = is_float64<T> ? 3 : 1;
  Complex<double> sums[sizes];

  friend FRAMEPIPE_HD Products operator+(Products a, const Products& b) {
    for (int size = 0; size < sizes; ++size) a.sums[size] += b.sums[size];
    return a;
  }

  FRAMEPIPE_HD Complex<double> in_range() const {
    if constexpr (is_float64<T>) {
      const Size size = is_missing(sums[0]) ? Size::huge : size_of_squares(std::abs(sums[0].re) + std::abs(sums[0].im));
      return sums[static_cast<int>(size)];
    } else {
      return sums[0];
    }
  }
};

/// The angle of the sum of x[i+1] * conj(x[i]), scaled: one result per line.
template <class T>
struct MeanFrequency {
  using In = Complex<T>;
  using Out = T;
  using Local = Products<T>;
  using Carry = Products<T>;
  static constexpr bool reduces = true;

  double per_radian;

  FRAMEPIPE_HD static Carry widen(Local local) { return local; }
  FRAMEPIPE_HD static Carry join(Carry a, Carry b) { return a + b; }
  FRAMEPIPE_HD In before_first(In /*x*/) const { return {}; }
  FRAMEPIPE_HD Local advance(Local local, In previous, In x) const {
    for (int size = 0; size < Local::sizes; ++size) {
      const auto scaled = [size](In value) {
        return converted<Complex<double>>(value) * scale_of<double>(static_cast<Size>(size));
      };
      local.sums[size] += scaled(x) * conjugate(scaled(previous));
    }
    return local;
  }
  FRAMEPIPE_HD T reduced(Carry total) const {
    const Complex<double> sum = total.in_range() * Exponent<double>(total.in_range()).inverse;
    return std::atan2(static_cast<T>(sum.im), static_cast<T>(sum.re)) * static_cast<T>(per_radian);
  }
};

template <class T>
struct PairSum {
  Products<T> sum;
  int found;
};

/// The same over the pairs in which neither value is missing.
template <class T>
struct MeanFrequencyOfPresent {
  using In = Complex<T>;
  using Out = T;
  using Local = PairSum<T>;
  using Carry = PairSum<T>;
  static constexpr bool reduces = true;

  MeanFrequency<T> of_all;

  FRAMEPIPE_HD static Carry widen(Local local) { return local; }
  FRAMEPIPE_HD static Carry join(Carry a, Carry b) { return {a.sum + b.sum, a.found | b.found}; }
  FRAMEPIPE_HD In before_first(In /*x*/) const { return missing_value<In>(); }
  FRAMEPIPE_HD Local advance(Local local, In previous, In x) const {
    return is_missing(previous) || is_missing(x) ? local : Local{of_all.advance(local.sum, previous, x), 1};
  }
  FRAMEPIPE_HD T reduced(Carry total) const {
    return total.found != 0 ? of_all.reduced(total.sum) : missing_value<T>();
  }
};

}  // namespace framepipe::scan

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
// clang-format off
/// Calls `X(rule)` for each rule.
#define FRAMEPIPE_SCAN_RULES_IN(X, T) \
  X(Integral<T>) X(Integral<Complex<T>>) X(Unwrapping<T>) X(MeanFrequency<T>) X(MeanFrequencyOfPresent<T>)
// clang-format on
#define FRAMEPIPE_SCAN_RULES(X) FRAMEPIPE_SCAN_RULES_IN(X, float) FRAMEPIPE_SCAN_RULES_IN(X, double)
// NOLINTEND(bugprone-macro-parentheses)
