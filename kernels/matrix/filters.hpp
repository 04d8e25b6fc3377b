// The small matrices that `decorrelate` and `svd_filter` make from the eigenvectors of Gram matrices.
#pragma once

#include "kernels/matrix/gram.hpp"

namespace framepipe {

FRAMEPIPE_HD double eigenvector_part(const Eigenpairs& pairs, Index item, Index number, Index column, Index part) {
  return pairs.vectors.row(item * pairs.count + number)[part * pairs.vectors.pitch + column];
}

/// False for zeros, and for values that are not finite.
FRAMEPIPE_HD bool has_components(const Eigenpairs& pairs, Index item) {
  return pairs.traces[item] > 0 && pairs.traces[item] < INFINITY;
}

/// A whitening matrix is a multiple of the identity, its floor, plus a multiple of each eigenvector's projector.
struct Whitening {
  Eigenpairs pairs;
  double* weights;  ///< For each matrix: those multiples, and then the floor.

  FRAMEPIPE_HD double* weights_of(Index item) const { return weights + item * (pairs.count + 1); }
};

/// An item is a matrix.
struct ChooseWeights {
  Whitening whitening;
  Matrices grams;
  Matrices headers;
  Index batch;
  double samples;
  double added_share;

  FRAMEPIPE_HD Index size() const { return batch; }
  FRAMEPIPE_HD void operator()(Index item) const {
    const Eigenpairs& pairs = whitening.pairs;
    double* weights = whitening.weights_of(item);
    if (!has_components(pairs, item)) {
      for (Index i = 0; i <= pairs.count; ++i) weights[i] = 0;
      return;
    }
    Index live = 0;
    for (Index i = 0; i < grams.rows; ++i) live += number_at(grams, item, i, i, 0) > 0 ? 1 : 0;
    const Index rank = live < pairs.count ? live : pairs.count;
    const double* shares = pairs.shares + item * pairs.count;
    const double rounding = 0x1p-50 * shares[0];
    GramHeader& header = header_of(headers, item);
    const double scale = scale_of_rank(header.rank) * std::sqrt(samples / pairs.traces[item]);
    // Directions that dead vectors or too few samples leave empty may have any weight. Rounding mixes them with the
    // weakest of the others, so they get that one's.
    const double weakest_gain = 1 / (std::fmax(shares[rank - 1], 0.0) + added_share);
    const double floor = weights[pairs.count] = pairs.count < grams.rows ? scale * std::sqrt(weakest_gain) : 0;
    double gains = weakest_gain * static_cast<double>(live - rank);
    double result = 0;
    double error = 0;
    for (Index i = 0; i < pairs.count; ++i) {
      const double share = std::fmax(shares[i], 0.0);
      const double gain = i < rank ? 1 / (share + added_share) : weakest_gain;
      weights[i] = scale * std::sqrt(gain) - floor;
      if (i >= rank) continue;
      gains += gain;
      result += gain * share;
      error += gain * (share + rounding) * squared(gain * rounding / 2);
    }
    // Large weights on many directions with almost nothing in them would magnify float32's rounding a thousandfold.
    const bool noisy = gains > 1e6 * result * static_cast<double>(grams.rows);
    const bool in_range = scale > 0x1p-100 && scale < 0x1p100;
    const bool determined = result < INFINITY && error < 1e-6 * result;
    header.note = !determined ? GramNote::unresolved : noisy || !in_range ? GramNote::delicate : GramNote::plain;
  }
};

/// Each eigenvector times the root of its weight's size. A vector of zeros stays one.
struct WeightedEigenvectors {
  Matrices to;
  Whitening whitening;
  Matrices grams;

  FRAMEPIPE_HD double operator()(Index item, Index row, Index column, Index part) const {
    if (number_at(grams, item, column, column, 0) == 0) return 0;
    return eigenvector_part(whitening.pairs, item, row, column, part) *
           std::sqrt(std::fabs(whitening.weights_of(item)[row]));
  }
};

struct WhiteningFloor {
  Matrices to;
  Whitening whitening;

  FRAMEPIPE_HD double operator()(Index item, Index row, Index column, Index part) const {
    return row == column && part == 0 ? whitening.weights_of(item)[whitening.pairs.count] : 0;
  }
};

/// A Gram matrix squares the spread of the components, so its rounding blurs those far below the strongest. This takes
/// the others, and leaves those to the Gram matrix of the rest. An item is a matrix.
struct TakeComponents {
  Eigenpairs pairs;
  Matrices headers;
  Index batch;
  bool float32;

  FRAMEPIPE_HD Index size() const { return batch; }
  FRAMEPIPE_HD void operator()(Index item) const {
    GramHeader& header = header_of(headers, item);
    const bool first = (header.taken_before = header.taken) == 0;
    const double level = std::log2(pairs.traces[item]) - 2 * std::log2(scale_of_rank(header.rank));
    header.rank = 0;
    if (first) header.first_level = static_cast<float>(level);
    if (!first && header.note != GramNote::unresolved) return;
    header.note = first ? GramNote::plain : GramNote::delicate;
    // What is left below float64's rounding of the data may lie along the components already taken.
    if (!has_components(pairs, item) || level < header.first_level - 104) return;

    const double* shares = pairs.shares + item * pairs.count;
    const Index wanted = pairs.count - header.taken;
    double rest = 1;
    for (Index i = 0; i < wanted; ++i) rest -= shares[i];
    const auto is_sharp = [&](double share) {
      return share > 0x1p-10 * shares[0] ||
             (share > 0 && share * std::fmin(share, rest) > (float32 ? 0x1p-58 : 0x1p-36) * squared(shares[0]));
    };
    Index sharp = 1;
    while (sharp < wanted && is_sharp(shares[sharp])) ++sharp;
    header.taken += static_cast<std::uint16_t>(sharp);
    if (float32 && rest < 0x1p-22) header.note = GramNote::delicate;
    if (sharp < wanted) header.note = GramNote::unresolved;
  }
};

/// The components taken so far, and then zeros.
struct TakenComponents {
  Matrices to;
  Eigenpairs pairs;
  Matrices headers;

  FRAMEPIPE_HD double operator()(Index item, Index row, Index column, Index part) const {
    const GramHeader& header = header_of(headers, item);
    if (row < header.taken_before || row >= header.taken) return number_at(to, item, row, column, part);
    return eigenvector_part(pairs, item, row - header.taken_before, column, part);
  }
};

}  // namespace framepipe
