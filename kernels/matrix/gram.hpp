// Gram matrices that are summed block by block, and the small matrices that are made from their eigenvectors.
#pragma once

#include "kernels/matrix/eigen.hpp"
#include "kernels/runtime/squares.hpp"

namespace framepipe {

/// The states of a batch of matrices, zero at first. Each has the Size of its values, the lower triangle of their Gram
/// matrix in float64, scaled as that Size asks, and rows of the data's type for a filter.
class GramStates {
 public:
  GramStates(std::byte* data, Type type, Index batch, Index size, Index filter_rows)
      : data_(data), type_(type), batch_(batch), size_(size), filter_rows_(filter_rows) {}

  /// A multiple of 16 * size.
  Index bytes_each() const {
    return size_ * round_up(header_bytes + size_ * wide().bytes() + filter_rows_ * type_.bytes(), 16);
  }
  Index batch() const { return batch_; }
  Type wide() const { return {Scalar::f64, type_.complex}; }

  /// Adds `x` times its adjoint.
  void add(Context& context, const Matrices& x) const;
  Index adding_scratch_bytes(Backend backend, Index columns) const;

  Matrices sizes() const { return matrices(0, {Scalar::u8}, 1); }
  /// One byte each, for the filter's own use.
  Matrices notes() const { return matrices(1, {Scalar::u8}, 1); }
  Matrices grams() const { return matrices(header_bytes, wide(), size_); }
  Matrices filters() const { return matrices(header_bytes + size_ * size_ * wide().bytes(), type_, filter_rows_); }

 private:
  static constexpr Index header_bytes = 16;

  Matrices matrices(Index offset, Type type, Index rows) const {
    return {data_ + offset, type, rows, size_, size_, 1, bytes_each() / type.bytes()};
  }

  std::byte* data_;
  Type type_;
  Index batch_;
  Index size_;
  Index filter_rows_;
};

/// How a state keeps its Size: larger values have larger numbers, and 0 yields to any.
FRAMEPIPE_HD std::uint8_t rank_of(Size size) { return size == Size::tiny ? 0 : size == Size::ordinary ? 1 : 2; }
FRAMEPIPE_HD double scale_of_rank(int rank) {
  return scale_of<double>(rank == 0 ? Size::tiny : rank == 1 ? Size::ordinary : Size::huge);
}

/// In real numbers.
FRAMEPIPE_HD Index place_of(const Matrices& of, Index item, Index row, Index column) {
  return (item * of.batch_stride + row * of.row_stride + column * of.column_stride) * of.type.parts();
}

/// Sets each real or imaginary part in `job.to` to `job(item, row, column, part)`.
template <class Job>
struct EachValue {
  Job job;
  Index batch;

  FRAMEPIPE_HD Index size() const { return batch * job.to.rows * job.to.columns; }
  FRAMEPIPE_HD void operator()(Index number) const {
    const Index line = number / job.to.columns;
    const Index item = line / job.to.rows;
    const Index row = line - item * job.to.rows;
    const Index column = number - line * job.to.columns;
    const Index place = place_of(job.to, item, row, column);
    for (Index part = 0; part < job.to.type.parts(); ++part) {
      const double value = job(item, row, column, part);
      if (job.to.type.scalar == Scalar::f32) {
        reinterpret_cast<float*>(job.to.data)[place + part] = static_cast<float>(value);
      } else {
        reinterpret_cast<double*>(job.to.data)[place + part] = value;
      }
    }
  }
};

/// A real or imaginary part.
FRAMEPIPE_HD double number_at(const Matrices& of, Index item, Index row, Index column, Index part) {
  const Index place = place_of(of, item, row, column) + part;
  return of.type.scalar == Scalar::f32 ? reinterpret_cast<const float*>(of.data)[place]
                                       : reinterpret_cast<const double*>(of.data)[place];
}

struct Scaled {
  Matrices to;
  Matrices from;
  double factor;

  FRAMEPIPE_HD double operator()(Index item, Index row, Index column, Index part) const {
    return number_at(from, item, row, column, part) * factor;
  }
};

/// The sum of two Gram matrices, at the scale of the larger values.
struct GramSum {
  Matrices to;
  Matrices old_ranks;
  Matrices added;
  const std::uint8_t* added_ranks;

  FRAMEPIPE_HD double operator()(Index item, Index row, Index column, Index part) const {
    const int old_rank = old_ranks.at<std::uint8_t>(item, 0, 0);
    const int new_rank = added_ranks[item];
    const auto term = [&](const Matrices& of, int rank) {
      const double ratio = scale_of_rank(old_rank > new_rank ? old_rank : new_rank) / scale_of_rank(rank);
      return number_at(of, item, row, column, part) * ratio * ratio;
    };
    return column > row ? 0 : term(to, old_rank) + term(added, new_rank);
  }
};

/// An item is a matrix.
struct RaiseRanks {
  Matrices ranks;
  const std::uint8_t* added;
  Index batch;

  FRAMEPIPE_HD Index size() const { return batch; }
  FRAMEPIPE_HD void operator()(Index item) const {
    auto& rank = ranks.at<std::uint8_t>(item, 0, 0);
    if (added[item] > rank) rank = added[item];
  }
};

struct Eigenvectors {
  Matrices to;
  Eigenpairs pairs;

  FRAMEPIPE_HD double operator()(Index item, Index row, Index column, Index part) const {
    return pairs.vectors.row(item * pairs.count + row)[part * pairs.vectors.pitch + column];
  }
};

/// The eigenvalues of whitening matrices.
struct Whitening {
  Eigenpairs pairs;
  Matrices ranks;
  double samples;
  double added_share;

  /// For data whose sum of squares is 1. Nothing is made of rounding alone.
  FRAMEPIPE_HD double relative_weight(Index item, Index number) const {
    const double* shares = pairs.shares + item * pairs.count;
    const double share = std::fmax(shares[number], 0.0) + added_share;
    return share > 0x1p-47 * shares[0] ? 1 / std::sqrt(share) : 0;
  }
  FRAMEPIPE_HD double scale(Index item) const {
    return scale_of_rank(ranks.at<std::uint8_t>(item, 0, 0)) * std::sqrt(samples / pairs.traces[item]);
  }
};

/// Each eigenvector times the root of its weight. A vector of zeros stays one.
struct WeightedEigenvectors {
  Matrices to;
  Whitening whitening;
  Matrices grams;

  FRAMEPIPE_HD double operator()(Index item, Index row, Index column, Index part) const {
    if (number_at(grams, item, column, column, 0) == 0) return 0;
    return Eigenvectors{to, whitening.pairs}(item, row, column, part) *
           std::sqrt(whitening.relative_weight(item, row) * whitening.scale(item));
  }
};

/// Notes the whitening matrices that float32 cannot apply: those that would magnify its rounding a thousandfold, since
/// they give large weights to many directions with almost nothing in them, and those beyond its range.
struct NoteDelicate {
  Matrices notes;
  Whitening whitening;
  Index batch;

  FRAMEPIPE_HD Index size() const { return batch; }
  FRAMEPIPE_HD void operator()(Index item) const {
    double noise = 0;
    double result = 0;
    for (Index i = 0; i < whitening.pairs.count; ++i) {
      const double gain = squared(whitening.relative_weight(item, i));
      noise += gain / static_cast<double>(notes.columns);
      result += gain * std::fmax(whitening.pairs.shares[item * whitening.pairs.count + i], 0.0);
    }
    const bool in_range = whitening.scale(item) > 0x1p-100 && whitening.scale(item) < 0x1p100;
    notes.at<std::uint8_t>(item, 0, 0) =
        whitening.pairs.traces[item] > 0 && (noise > 1e6 * result || !in_range) ? 1 : 0;
  }
};

}  // namespace framepipe
