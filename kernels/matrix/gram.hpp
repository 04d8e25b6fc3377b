// Gram matrices that are summed block by block.
#pragma once

#include "kernels/matrix/eigen.hpp"
#include "kernels/runtime/squares.hpp"

namespace framepipe {

/// What the maker of a filter says of it.
enum class GramNote : std::uint8_t {
  plain,
  delicate,    ///< It must be applied with care, in float64.
  unresolved,  ///< The Gram matrix's rounding hides some of it.
};

struct alignas(16) GramHeader {
  std::uint8_t rank;  ///< Of the values' Size.
  GramNote note;
  // For a filter that is made in rounds: its rows before and after the last one, and log2 of the first one's trace.
  std::uint16_t taken_before;
  std::uint16_t taken;
  float first_level;
};

FRAMEPIPE_HD GramHeader& header_of(const Matrices& headers, Index item) {
  return *reinterpret_cast<GramHeader*>(&headers.at<std::byte>(item, 0, 0));
}

/// The states of a batch of matrices, zero at first. Each has a header, the lower triangle of its values' Gram matrix
/// in float64, scaled as their Size asks, and rows for a filter.
class GramStates {
 public:
  GramStates(std::byte* data, Type type, Index batch, Index size, Type filter_type, Index filter_rows)
      : data_(data), type_(type), batch_(batch), size_(size), filter_type_(filter_type), filter_rows_(filter_rows) {}

  /// A multiple of 16 * size.
  Index bytes_each() const {
    return size_ * round_up(header_bytes + size_ * wide().bytes() + filter_rows_ * filter_type_.bytes(), 16);
  }
  Index batch() const { return batch_; }
  Type wide() const { return {Scalar::f64, type_.complex}; }
  GramStates part(Range items) const {
    return {data_ + items.begin * bytes_each(), type_, items.size(), size_, filter_type_, filter_rows_};
  }

  /// Adds `x` times its adjoint.
  void add(Context& context, const Matrices& x) const;
  Index adding_scratch_bytes(Backend backend, Index columns) const;
  /// Waits for the GPU.
  GramNote gravest_note(Context& context) const;

  Matrices headers() const { return matrices(0, {Scalar::u8}, 1); }
  Matrices grams() const { return matrices(header_bytes, wide(), size_); }
  Matrices filters() const {
    return matrices(header_bytes + size_ * size_ * wide().bytes(), filter_type_, filter_rows_);
  }

 private:
  static constexpr Index header_bytes = sizeof(GramHeader);

  Matrices matrices(Index offset, Type type, Index rows) const {
    return {data_ + offset, type, rows, size_, size_, 1, bytes_each() / type.bytes()};
  }

  std::byte* data_;
  Type type_;
  Index batch_;
  Index size_;
  Type filter_type_;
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
  Matrices headers;
  Matrices added;
  const std::uint8_t* added_ranks;

  FRAMEPIPE_HD double operator()(Index item, Index row, Index column, Index part) const {
    const int old_rank = header_of(headers, item).rank;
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
  Matrices headers;
  const std::uint8_t* added;
  Index batch;

  FRAMEPIPE_HD Index size() const { return batch; }
  FRAMEPIPE_HD void operator()(Index item) const {
    auto& rank = header_of(headers, item).rank;
    if (added[item] > rank) rank = added[item];
  }
};

}  // namespace framepipe
