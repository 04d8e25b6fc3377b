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

/// For any part of any line. Each value is an equation for the factors of Chebyshev polynomials, over the span of the
/// values that are present: over a wider one they could hardly be told apart. The equations are kept as a triangle.
struct GappedFit {
  /// The factors, and then the value.
  using Equation = double[most_terms + 1];

  struct alignas(16) Sums {
    Index first;
    Index last;
    Index count;
    double base;
    double triangle[most_terms * (most_terms + 3) / 2];

    /// Equation j from its place j on. That holds its weight, in place of a 1.
    FRAMEPIPE_HD double* row(int j) { return triangle + j * most_terms - j * (j - 1) / 2; }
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
    const auto for_each_value = [&](auto visit) {
      for (int i = begin; i < end; ++i) {
        const double x = segment.values[i * segment.stride] - sums.base;
        if (!is_missing(x)) visit(span.at(segment.first + i * segment.step), x);
      }
    };
    double of_one[2 * highest_order + 1] = {};
    double of_value[most_terms] = {};
    for_each_value([&](double t, double x) {
      for_each_polynomial<2 * highest_order + 1>(t, [&](int k, double value) {
        of_one[k] += value;
        if (k < most_terms) of_value[k] += value * x;
      });
    });
    sums.count = static_cast<Index>(of_one[0]);
    if (eliminate(sums, of_one, of_value)) return sums;
    for (double& number : sums.triangle) number = 0;
    for_each_value([&](double t, double x) {
      Equation equation;
      for_each_polynomial<most_terms>(t, [&](int k, double value) { equation[k] = value; });
      equation[most_terms] = x;
      rotate_in(sums, equation, 1);
    });
    return sums;
  }

  FRAMEPIPE_HD void join(Sums& sums, Sums more) const {
    if (more.count == 0) return;
    if (sums.count == 0) {
      sums = more;
      return;
    }
    Sums both{sums.first < more.first ? sums.first : more.first,
              sums.last > more.last ? sums.last : more.last,
              sums.count + more.count,
              sums.base,
              {}};
    const Span span(both.first, both.last);
    for (Sums* part : {&sums, &more}) {
      for (int j = 0; j < terms; ++j) {
        Equation equation;
        for (int k = 0; k <= most_terms; ++k) equation[k] = k > j ? part->row(j)[k] : k == j ? 1 : 0;
        equation[most_terms] += (part->base - both.base) * equation[0];
        widen(equation, static_cast<double>(part->last - part->first) / 2 * span.per_point,
              (span.at(part->first) + span.at(part->last)) / 2);
        rotate_in(both, equation, part->row(j)[j]);
      }
    }
    sums = both;
  }

  template <class T>
  FRAMEPIPE_HD void subtract(Sums sums, const Segment<T>& segment, T* to, Index stride) const {
    double factors[most_terms] = {};
    for (int j = terms - 1; j >= 0; --j) {
      const double* row = sums.row(j);
      double rest = row[most_terms];
      for (int k = j + 1; k < terms; ++k) rest -= row[k] * factors[k];
      factors[j] = row[j] > 0x1p-96 * sums.row(0)[0] ? rest : 0;  // Rounding cannot tell the others from lower terms.
    }
    const Span span(sums.first, sums.last);
    for (int i = 0; i < segment.size; ++i) {
      const double x = segment.values[i * segment.stride] - sums.base;
      double fit = 0;
      for_each_polynomial<most_terms>(span.at(segment.first + i * segment.step),
                                      [&](int k, double value) { fit += factors[k] * value; });
      to[i * stride] = static_cast<T>(x - (sums.count <= terms ? x : fit));
    }
  }

 private:
  template <int Count, class Visit>
  static FRAMEPIPE_HD void for_each_polynomial(double t, Visit visit) {
    double before = t;
    double now = 1;
    for (int k = 0; k < Count; ++k) {
      visit(k, now);
      const double next = 2 * t * now - before;
      before = now;
      now = next;
    }
  }

  /// The quick way, from the normal equations. False if the values lie so unevenly that these would lose digits.
  FRAMEPIPE_HD bool eliminate(Sums& sums, const double* of_one, const double* of_value) const {
    for (int j = 0; j < terms; ++j) {
      double* row = sums.row(j);
      for (int k = j; k < terms; ++k) row[k] = (of_one[j + k] + of_one[k - j]) / 2;
      row[most_terms] = of_value[j];
      for (int i = 0; i < j; ++i) {
        const double share = sums.row(i)[i] * sums.row(i)[j];
        for (int k = j; k <= most_terms; ++k) row[k] -= share * sums.row(i)[k];
      }
      if (row[j] < of_one[0] / 64) return false;
      for (int k = j + 1; k <= most_terms; ++k) row[k] /= row[j];
    }
    return true;
  }

  /// Givens rotations, with no square roots.
  FRAMEPIPE_HD void rotate_in(Sums& sums, Equation& equation, double weight) const {
    for (int j = 0; j < terms && weight > 0; ++j) {
      double* row = sums.row(j);
      const double lead = equation[j];
      const double joint = row[j] + weight * lead * lead;
      if (joint < 0x1p-400) continue;
      const double kept = row[j] / joint;
      const double taken = weight * lead / joint;
      for (int k = j + 1; k <= most_terms; ++k) {
        const double number = equation[k];
        equation[k] -= lead * row[k];
        row[k] = kept * row[k] + taken * number;
      }
      row[j] = joint;
      weight *= kept;
    }
  }

  /// From an equation in T_k(t) to one in T_k(scale * t + offset). Step k has the factors of that times each T_j(t).
  FRAMEPIPE_HD void widen(Equation& equation, double scale, double offset) const {
    double steps[2][most_terms] = {};
    for (int j = 0; j < terms; ++j) steps[0][j] = equation[j];
    for (int k = 1; k < terms; ++k) {
      const double* now = steps[(k - 1) % 2];
      double* next = steps[k % 2];
      for (int j = 0; j < terms - k; ++j) {
        const double twice = 2 * offset * now[j] + scale * (now[j + 1] + now[j > 0 ? j - 1 : 1]);
        next[j] = k == 1 ? twice / 2 : twice - next[j];
      }
      equation[k] = next[0];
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
