// Polynomial fits in float64. Each first subtracts one of the line's values, so that a constant leaves exactly 0.
#pragma once

#include "kernels/polynomial/polynomial.hpp"
#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe::polynomial {

inline constexpr int most_terms = highest_order + 1;

/// Maps the points from `first` to `last` onto -1 ... 1.
struct Span {
  double centre;
  double per_point;

  FRAMEPIPE_HD Span(Index first, Index last)
      : centre(static_cast<double>(first + last) / 2),
        per_point(last > first ? 2 / static_cast<double>(last - first) : 0) {}
  FRAMEPIPE_HD double at(Index point) const { return (static_cast<double>(point) - centre) * per_point; }
};

/// Evenly spaced points of a line.
template <class T>
struct Segment {
  const T* line;  ///< The block's first point.
  const T* values;
  Index stride;
  Index first;  ///< In the whole line.
  Index step;
  int size;

  FRAMEPIPE_HD double place(int point) const { return static_cast<double>(first + point * step); }
};

/// For whole lines with nothing missing. The sums of x * t^k give the amount of each orthonormal polynomial, and those
/// the factors of t^k. One matrix for both steps would lose twice as many digits.
struct WholeFit {
  struct Sums {
    double of_power[most_terms];
  };

  Span span;
  const double* basis;  ///< Each polynomial's factors: `most_terms` each way, with zeros beyond the order.

  template <class T>
  FRAMEPIPE_HD Sums sum(const Segment<T>& segment) const {
    Sums sums{};
    const double base = *segment.line;
    double t = span.at(segment.first);
    const double step = span.per_point * static_cast<double>(segment.step);
    in_batches(segment, [&](int /*point*/, double x) {
      double term = x - base;
      for (double& sum : sums.of_power) {
        sum += term;
        term *= t;
      }
      t += step;
    });
    return sums;
  }

  FRAMEPIPE_HD void join(Sums& sums, const Sums& more) const {
    for (int k = 0; k < most_terms; ++k) sums.of_power[k] += more.of_power[k];
  }

  template <class T>
  FRAMEPIPE_HD void subtract(const Sums& sums, const Segment<T>& segment, T* to, Index stride) const {
    double factors[most_terms] = {};
    for (int j = 0; j < most_terms; ++j) {
      double amount = 0;
      for (int k = j % 2; k <= j; k += 2) amount += basis[j * most_terms + k] * sums.of_power[k];
      for (int k = j % 2; k <= j; k += 2) factors[k] += basis[j * most_terms + k] * amount;
    }
    const double base = *segment.line;
    double t = span.at(segment.first);
    const double step = span.per_point * static_cast<double>(segment.step);
    in_batches(segment, [&](int point, double x) {
      double fit = factors[highest_order];
      for (int k = highest_order - 1; k >= 0; --k) fit = fit * t + factors[k];
      to[point * stride] = static_cast<T>(x - base - fit);
      t += step;
    });
  }

 private:
  /// Keeps several loads in flight.
  template <class T, class Visit>
  static FRAMEPIPE_HD void in_batches(const Segment<T>& segment, Visit visit) {
    constexpr int together = 8;
    for (int first = 0; first < segment.size; first += together) {
      T x[together];
      for (int i = 0; i < together; ++i)
        x[i] = first + i < segment.size ? segment.values[(first + i) * segment.stride] : 0;
      for (int i = 0; i < together; ++i) {
        if (first + i < segment.size) visit(first + i, x[i]);
      }
    }
  }
};

/// Cuts lines into segments. On a GPU those of a row interleave, so that neighbouring threads read neighbouring values.
struct Cuts {
  int points;  ///< At most, in a segment.
  int lanes;
  Index per_line;

  template <class T>
  FRAMEPIPE_HD Segment<T> segment(const Lines<const T>& lines, Index line, Index number) const {
    const Index first = number / lanes * lanes * points + number % lanes;
    const Index left = first < lines.length ? ceil_div(lines.length - first, lanes) : 0;
    const T* start = lines.line(line);
    return {start,
            start + first * lines.point_stride,
            lanes * lines.point_stride,
            lines.first + first,
            lanes,
            static_cast<int>(left < points ? left : points)};
  }
};

/// An item is a segment. It stores its sums, or if there is an `out`, subtracts the fit of its line's sums. Without
/// any, it is the whole line.
template <class Fit, class T>
struct FitSegments {
  Fit fit;
  Cuts cuts;
  Lines<const T> in;
  typename Fit::Sums* sums;
  Lines<T> out;

  FRAMEPIPE_HD Index size() const { return in.count() * cuts.per_line; }
  FRAMEPIPE_HD void operator()(Index item) const {
    const Index line = in.rows() ? item / cuts.per_line : item % in.count();
    const Index number = in.rows() ? item % cuts.per_line : item / in.count();
    const Segment<T> segment = cuts.segment(in, line, number);
    const typename Fit::Sums own = out.data != nullptr && sums != nullptr ? sums[line] : fit.sum(segment);
    if (out.data == nullptr) {
      sums[line * cuts.per_line + number] = own;
    } else {
      fit.subtract(own, segment, out.line(line) + (segment.first - out.first) * out.point_stride,
                   segment.step * out.point_stride);
    }
  }
};

/// An item joins a few neighbouring sums of a line.
template <class Fit>
struct JoinSums {
  static constexpr Index together = 16;

  Fit fit;
  Index lines;
  Index per_line;
  const typename Fit::Sums* from;
  typename Fit::Sums* to;
  bool adds;

  FRAMEPIPE_HD Index left() const { return ceil_div(per_line, together); }
  FRAMEPIPE_HD Index size() const { return lines * left(); }
  FRAMEPIPE_HD void operator()(Index item) const {
    typename Fit::Sums sums = adds ? to[item] : typename Fit::Sums{};
    const Index first = item % left() * together;
    for (Index i = first; i < first + together && i < per_line; ++i) fit.join(sums, from[item / left() * per_line + i]);
    to[item] = sums;
  }
};

template <class T>
void subtract_on_cpu(const WholeFit& fit, int terms, const Lines<const T>& in, const Lines<T>& out);

}  // namespace framepipe::polynomial
