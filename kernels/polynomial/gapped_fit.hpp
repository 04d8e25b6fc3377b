// A polynomial fit in float64 to values that may lie anywhere on a line. docs/methods/matrices.md has the method.
#pragma once

#include "kernels/polynomial/fits.hpp"

namespace framepipe::polynomial {

using Terms = double[most_terms];

/// Polynomial k is 0 at the nodes before k, and 1 at node k. As a product of differences it keeps all its digits,
/// however close some nodes are. Those from `size` on are 0.
struct NewtonBasis {
  int size;
  Terms nodes;
  Terms scales;

  /// Each node is the candidate where its polynomial is largest, so that none exceeds 1 at any candidate.
  template <class ForEachCandidate>
  static FRAMEPIPE_HD NewtonBasis among(int terms, ForEachCandidate for_each_candidate) {
    NewtonBasis basis{};
    while (basis.size < terms) {
      double largest = 0;
      double node = 0;
      for_each_candidate([&](double t) {
        const double value = std::fabs(basis.next_at(t));
        node = value > largest ? t : node;
        largest = value > largest ? value : largest;
      });
      if (largest == 0) break;
      basis.append(node);
    }
    return basis;
  }

  /// What `among` gives for all points of an interval.
  static FRAMEPIPE_HD NewtonBasis across(int terms, double first, double last) {
    const Terms places{0, 1, 0.5, 0.211, 0.829, 0.08, 0.935, 0.653, 0.339};
    NewtonBasis basis{};
    for (int k = 0; k < terms; ++k) basis.append(first + (last - first) * places[k]);
    return basis;
  }

  FRAMEPIPE_HD void at(double t, Terms& values) const {
    values[0] = 1;
    for (int k = 1; k < most_terms; ++k) values[k] = values[k - 1] * ((t - nodes[k - 1]) * scales[k]);
  }

 private:
  /// The next polynomial, not yet scaled.
  FRAMEPIPE_HD double next_at(double t) const {
    double value = 1;
    for (int k = 0; k < size; ++k) value *= (t - nodes[k]) * scales[k];
    return value;
  }
  FRAMEPIPE_HD void append(double node) {
    scales[size] = 1 / next_at(node);
    nodes[size++] = node;
  }
};

/// The upper triangle of the normal equations. Each row ends in its right side.
struct Triangle {
  static constexpr int right = most_terms;

  double numbers[most_terms * (most_terms + 3) / 2];

  FRAMEPIPE_HD double& operator()(int j, int k) { return numbers[j * most_terms - j * (j - 1) / 2 + k]; }
  FRAMEPIPE_HD double operator()(int j, int k) const { return numbers[j * most_terms - j * (j - 1) / 2 + k]; }

  /// After elimination each row is divided by its pivot, which stays on the diagonal.
  FRAMEPIPE_HD Triangle eliminated(int size) const {
    Triangle rows = *this;
    for (int j = 0; j < size; ++j) {
      for (int i = 0; i < j; ++i) {
        const double share = rows(i, i) * rows(i, j);
        for (int k = j; k <= right; ++k) rows(j, k) -= share * rows(i, k);
      }
      const double inverse = 1 / rows(j, j);
      for (int k = j + 1; k <= right; ++k) rows(j, k) *= inverse;
    }
    return rows;
  }
};

/// For any part of any line. No fixed basis can tell polynomials apart on a short run and a far point, so each part
/// gets nodes where its own values lie.
struct GappedFit {
  struct alignas(16) Sums {
    NewtonBasis basis;
    double base;
    Triangle equations;

    FRAMEPIPE_HD double count() const { return equations(0, 0); }
  };

  int terms;

  template <class T>
  FRAMEPIPE_HD Sums sum(const Segment<T>& segment) const {
    int begin = 0;
    int end = segment.size;
    while (begin < end && is_missing(segment.values[begin * segment.stride])) ++begin;
    while (begin < end && is_missing(segment.values[(end - 1) * segment.stride])) --end;
    if (begin == end) return {};
    const double base = segment.values[begin * segment.stride];
    const auto for_each_value = [&](auto visit) {
      for (int i = begin; i < end; ++i) {
        const double x = segment.values[i * segment.stride];
        if (!is_missing(x)) visit(segment.place(i), x - base);
      }
    };
    if (end - begin > terms) {
      const NewtonBasis even = NewtonBasis::across(terms, segment.place(begin), segment.place(end - 1));
      Sums sums{even, base, add_up<2>(even, for_each_value)};
      complete_band(sums);
      const Triangle solved = sums.equations.eliminated(terms);
      bool determined = true;
      for (int k = 0; k < terms; ++k) determined = determined && is_determined(even, solved, even.nodes[k]);
      if (determined) return sums;
    }
    const NewtonBasis own =
        NewtonBasis::among(terms, [&](auto visit) { for_each_value([&](double t, double /*x*/) { visit(t); }); });
    return {own, base, add_up<most_terms>(own, for_each_value)};
  }

  FRAMEPIPE_HD void join(Sums& sums, const Sums& more) const {
    if (more.count() == 0) return;
    if (sums.count() == 0) {
      sums = more;
      return;
    }
    double candidates[4 * most_terms];
    const int first = list_candidates(sums, candidates);
    const int all = first + list_candidates(more, candidates + first);
    const auto for_each_candidate = [&](auto visit) {
      for (int i = 0; i < all; ++i) visit(candidates[i]);
    };
    Sums both{NewtonBasis::among(terms, for_each_candidate), sums.base, {}};
    add_part(both, sums);
    add_part(both, more);
    sums = both;
  }

  template <class T>
  FRAMEPIPE_HD void subtract(const Sums& sums, const Segment<T>& segment, T* to, Index stride) const {
    const NewtonBasis basis = sums.basis;
    const double base = sums.base;
    const bool interpolates = sums.count() <= terms;
    const Triangle solved = sums.equations.eliminated(basis.size);
    Terms factors = {};
    for (int j = basis.size - 1; j >= 0; --j) {
      factors[j] = solved(j, Triangle::right);
      for (int k = j + 1; k < basis.size; ++k) factors[j] -= solved(j, k) * factors[k];
    }
    for (int i = 0; i < segment.size; ++i) {
      const double x = segment.values[i * segment.stride] - base;
      const double t = segment.place(i);
      double fit = factors[highest_order];
      for (int k = highest_order; k > 0; --k) fit = fit * ((t - basis.nodes[k - 1]) * basis.scales[k]) + factors[k - 1];
      to[i * stride] = static_cast<T>(x - (interpolates ? x : fit));
    }
  }

 private:
  /// The right sides, and the first `Band` numbers of each row.
  template <int Band, class ForEachValue>
  static FRAMEPIPE_HD Triangle add_up(const NewtonBasis basis, ForEachValue for_each_value) {
    double products[Band][most_terms] = {};
    Terms sides = {};
    for_each_value([&](double t, double x) {
      Terms values;
      basis.at(t, values);
      for (int j = 0; j < most_terms; ++j) sides[j] += values[j] * x;
      for (int apart = 0; apart < Band; ++apart) {
        for (int j = 0; j + apart < most_terms; ++j) products[apart][j] += values[j] * values[j + apart];
      }
    });
    Triangle equations{};
    for (int j = 0; j < most_terms; ++j) {
      equations(j, Triangle::right) = sides[j];
      for (int apart = 0; apart < Band && j + apart < most_terms; ++apart) equations(j, j + apart) = products[apart][j];
    }
    return equations;
  }

  /// Two diagonals give the others, as a factor can move from one polynomial to the other. That would lose digits if
  /// some nodes were close.
  static FRAMEPIPE_HD void complete_band(Sums& sums) {
    const auto& [size, nodes, scales] = sums.basis;
    Triangle& rows = sums.equations;
    for (int apart = 2; apart < size; ++apart) {
      for (int j = 0, k = apart; k < size; ++j, ++k) {
        rows(j, k) = scales[k] * (rows(j + 1, k - 1) / scales[j + 1] + (nodes[j] - nodes[k - 1]) * rows(j, k - 1));
      }
    }
  }

  /// Whether the fit at t would vary at most twice as much as one value does. If that holds at all nodes, the equations
  /// are well conditioned.
  static FRAMEPIPE_HD bool is_determined(const NewtonBasis& basis, const Triangle& solved, double t) {
    Terms values;
    basis.at(t, values);
    double variance = 0;
    for (int j = 0; j < basis.size; ++j) {
      for (int i = 0; i < j; ++i) values[j] -= solved(i, j) * values[i];
      variance += values[j] * values[j] / std::fabs(solved(j, j));
    }
    return variance <= 2;
  }

  /// A part's nodes, and the points halfway between them where its fit is determined. Without those, the nodes of a
  /// line that grows block by block would be left behind near its start.
  FRAMEPIPE_HD int list_candidates(const Sums& part, double* candidates) const {
    const NewtonBasis& basis = part.basis;
    const Triangle solved = part.equations.eliminated(basis.size);
    int listed = 0;
    for (int j = 0; j < basis.size; ++j) {
      const double node = candidates[listed++] = basis.nodes[j];
      double next = node;
      for (int k = 0; k < basis.size; ++k) {
        if (basis.nodes[k] > node && (next == node || basis.nodes[k] < next)) next = basis.nodes[k];
      }
      const double halfway = (node + next) / 2;
      if (basis.size == terms && next > node && is_determined(basis, solved, halfway)) candidates[listed++] = halfway;
    }
    return listed;
  }

  static FRAMEPIPE_HD void add_part(Sums& both, const Sums& part) {
    const int size = part.basis.size;
    // On the part's values, polynomial k of both is the sum of change[j][k] times the part's polynomial j.
    Terms change[most_terms];
    for (int j = 0; j < size; ++j) {
      Terms own;
      part.basis.at(part.basis.nodes[j], own);
      both.basis.at(part.basis.nodes[j], change[j]);
      for (int k = 0; k < most_terms; ++k) {
        for (int i = 0; i < j; ++i) change[j][k] -= own[i] * change[i][k];
        if (k < j) change[j][k] = 0;
      }
    }
    const Triangle& rows = part.equations;
    for (int k = 0; k < both.basis.size; ++k) {
      for (int j = 0; j < size && j <= k; ++j) {
        both.equations(k, Triangle::right) +=
            change[j][k] * (rows(j, Triangle::right) + (part.base - both.base) * rows(0, j));
      }
      for (int j = 0; j < size; ++j) {
        double product = 0;
        for (int i = 0; i < size && i <= k; ++i) product += change[i][k] * (i < j ? rows(i, j) : rows(j, i));
        for (int l = k; l < both.basis.size; ++l) both.equations(k, l) += product * change[j][l];
      }
    }
  }
};

}  // namespace framepipe::polynomial
