// Batched products of matrices of any strides, on both back ends.
#pragma once

#include "base/type.hpp"
#include "kernels/runtime/context.hpp"

namespace framepipe {

/// Matrices of one shape in a back end's memory. Owns nothing. Strides are in values; one of the first two should be 1.
struct Matrices {
  std::byte* data = nullptr;
  Type type;
  Index rows = 0;
  Index columns = 0;
  Index row_stride = 0;
  Index column_stride = 1;
  Index batch_stride = 0;   ///< 0 uses one matrix for the whole batch.
  bool conjugated = false;  ///< Only for factors.

  Matrices transposed() const {
    return {data, type, columns, rows, column_stride, row_stride, batch_stride, conjugated};
  }
  Matrices conjugate() const {
    return {data, type, rows, columns, row_stride, column_stride, batch_stride, !conjugated};
  }
  Matrices adjoint() const { return transposed().conjugate(); }
  Matrices part(Range of_rows, Range of_columns) const {
    std::byte* first = data + type.bytes() * (of_rows.begin * row_stride + of_columns.begin * column_stride);
    return {first, type, of_rows.size(), of_columns.size(), row_stride, column_stride, batch_stride, conjugated};
  }
  /// The batch from that item on.
  Matrices item(Index number) const {
    Matrices rest = *this;
    rest.data += type.bytes() * number * batch_stride;
    return rest;
  }

  template <class V>
  FRAMEPIPE_HD V& at(Index item, Index row, Index column) const {
    return reinterpret_cast<V*>(data)[item * batch_stride + row * row_stride + column * column_stride];
  }
};

/// Row after row and matrix after matrix, without gaps.
inline Matrices dense_matrices(void* data, Type type, Index rows, Index columns) {
  return {static_cast<std::byte*>(data), type, rows, columns, columns, 1, rows * columns};
}

/// `result = scale * left * right + addend` for each item of the batch. All are real, or all complex. The factors have
/// one type; a float64 result of float32 factors is summed in float64. No size is 0.
struct Product {
  Matrices left;
  Matrices right;
  Matrices result;  ///< Overlaps neither factor.
  Index batch = 1;
  double scale = 1;
  Matrices addend;  ///< None, or of the result's type and shape. It may be the result.

  /// Only the values with column <= row are wanted. The others may be overwritten with anything.
  bool lower = false;
  /// A GPU's quick float32 terms are each off by about 7e-7. Where the sum is far smaller than they, ask for exact
  /// ones.
  bool exact_terms = false;
};

/// The result is the same on every run and with any number of threads. A GPU is fastest where both factors have
/// adjacent values along the sum, in rows that are aligned to 16 bytes.
void multiply(Context& context, const Product& product);

/// The most that `multiply` takes from `Context::scratch` for sums of `depth` terms: nothing below 4096.
Index product_scratch_bytes(Backend backend, Type result, Index batch, Index rows, Index columns, Index depth);

}  // namespace framepipe
