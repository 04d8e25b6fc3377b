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
};

/// For whole lines with nothing missing, one matrix turns the sums of x * t^k into the coefficients of t^k.
struct WholeFit {
  struct Sums {
    double of_power[most_terms];
  };

  Span span;
  const double* inverse;  ///< `most_terms` each way, with zeros beyond the order.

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
      for (int k = 0; k < most_terms; ++k) factors[j] += inverse[j * most_terms + k] * sums.of_power[k];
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

/// For any part of any line. It sums Chebyshev polynomials over the span of the values that are present, since over a
/// wider one they could hardly be told apart.
struct GappedFit {
  static constexpr int products = 2 * highest_order + 1;

  struct alignas(16) Sums {
    Index first;
    Index last;
    double base;
    double of_one[products];  ///< The first is the count.
    double of_value[most_terms];
  };

  int terms;

  template <class T>
  FRAMEPIPE_HD Sums sum(const Segment<T>& segment) const {
    Sums sums{};
    int begin = 0;
    int end = segment.size;
    while (begin < end && is_missing(segment.values[begin * segment.stride])) ++begin;
    while (begin < end && is_missing(segment.values[(end - 1) * segment.stride])) --end;
    if (begin == end) return sums;
    sums.first = segment.first + begin * segment.step;
    sums.last = segment.first + (end - 1) * segment.step;
    sums.base = segment.values[begin * segment.stride];
    const Span span(sums.first, sums.last);
    for (int i = begin; i < end; ++i) {
      const double x = segment.values[i * segment.stride] - sums.base;
      if (is_missing(x)) continue;
      const double t = span.at(segment.first + i * segment.step);
      double before = t;
      double now = 1;
      for (int k = 0; k < products; ++k) {
        sums.of_one[k] += now;
        if (k < most_terms) sums.of_value[k] += now * x;
        advance(before, now, 2 * t, 0);
      }
    }
    return sums;
  }

  FRAMEPIPE_HD void join(Sums& sums, Sums more) const {
    if (more.of_one[0] == 0) return;
    if (sums.of_one[0] == 0) {
      sums = more;
      return;
    }
    const Index first = sums.first < more.first ? sums.first : more.first;
    const Index last = sums.last > more.last ? sums.last : more.last;
    for (int k = 0; k < most_terms; ++k) more.of_value[k] += (more.base - sums.base) * more.of_one[k];
    for (Sums* part : {&sums, &more}) {
      const Span span(first, last);
      const double scale = static_cast<double>(part->last - part->first) / 2 * span.per_point;
      const double offset = (span.at(part->first) + span.at(part->last)) / 2;
      widen(part->of_one, 2 * terms - 1, scale, offset);
      widen(part->of_value, terms, scale, offset);
    }
    sums.first = first;
    sums.last = last;
    for (int k = 0; k < products; ++k) sums.of_one[k] += more.of_one[k];
    for (int k = 0; k < most_terms; ++k) sums.of_value[k] += more.of_value[k];
  }

  template <class T>
  FRAMEPIPE_HD void subtract(const Sums& sums, const Segment<T>& segment, T* to, Index stride) const {
    double factors[most_terms] = {};
    const bool through_all = sums.of_one[0] <= terms;
    if (!through_all) solve(sums, factors);
    const Span span(sums.first, sums.last);
    for (int i = 0; i < segment.size; ++i) {
      const double x = segment.values[i * segment.stride] - sums.base;
      const double t = span.at(segment.first + i * segment.step);
      double before = 0;
      double now = 0;
      for (int k = highest_order; k > 0; --k) advance(before, now, 2 * t, factors[k]);
      to[i * stride] = static_cast<T>(through_all ? x * 0 : x - (factors[0] + t * now - before));
    }
  }

 private:
  static FRAMEPIPE_HD void advance(double& before, double& now, double factor, double added) {
    const double next = factor * now + (added - before);
    before = now;
    now = next;
  }

  /// From sums with T_k(t) to those with T_k(scale * t + offset). Row k holds the sums of that times each T_j(t).
  static FRAMEPIPE_HD void widen(double* sums, int size, double scale, double offset) {
    double rows[2][products];
    for (int j = 0; j < size; ++j) {
      rows[0][j] = sums[j];
      rows[1][j] = 0;
    }
    for (int k = 1; k < size; ++k) {
      const double* now = rows[(k - 1) % 2];
      double* next = rows[k % 2];
      for (int j = 0; j < size - k; ++j) {
        const double twice = 2 * offset * now[j] + scale * (now[j + 1] + now[j > 0 ? j - 1 : 1]);
        next[j] = k == 1 ? twice / 2 : twice - next[j];
      }
      sums[k] = next[0];
    }
  }

  /// The normal equations by elimination. Terms that rounding cannot tell from the lower ones stay 0.
  FRAMEPIPE_HD void solve(const Sums& sums, double (&factors)[most_terms]) const {
    double rows[most_terms][most_terms + 1];
    int known = 0;
    for (; known < terms; ++known) {
      double* row = rows[known];
      for (int k = known; k < terms; ++k) row[k] = (sums.of_one[known + k] + sums.of_one[k - known]) / 2;
      row[terms] = sums.of_value[known];
      for (int j = 0; j < known; ++j) {
        const double share = rows[j][known] / rows[j][j];
        for (int k = known; k <= terms; ++k) row[k] -= share * rows[j][k];
      }
      if (row[known] < 0x1p-48 * sums.of_one[0]) break;
    }
    for (int j = known - 1; j >= 0; --j) {
      double rest = rows[j][terms];
      for (int k = j + 1; k < known; ++k) rest -= rows[j][k] * factors[k];
      factors[j] = rest / rows[j][j];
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
