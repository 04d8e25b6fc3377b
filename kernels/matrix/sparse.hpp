// A product whose left factor lists only its weights other than 0.
#pragma once

#include "kernels/matrix/product.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe {

/// An item is a few real numbers in one row of the result.
template <class T>
struct SparseProduct {
  static constexpr int each = 8;

  const std::int32_t* counts;   ///< Of each row's terms.
  const std::int32_t* sources;  ///< The first terms of all rows, then the second ones, and so on.
  const T* weights;
  const std::uint8_t* relative;  ///< Whether a row's later terms take their values less that of its first.
  Matrices in;
  Matrices out;
  Index batch;

  /// Neighbouring items take neighbouring numbers, whether those lie along rows or across them.
  FRAMEPIPE_HD Index lanes() const { return in.column_stride == 1 ? 32 : in.type.parts(); }
  FRAMEPIPE_HD Index width() const { return in.columns * in.type.parts(); }
  FRAMEPIPE_HD Index tiles() const { return ceil_div(width(), each * lanes()); }
  FRAMEPIPE_HD Index size() const { return batch * tiles() * out.rows * lanes(); }

  FRAMEPIPE_HD void operator()(Index number) const {
    const Index parts = in.type.parts();
    const Index rest = in.column_stride == 1 ? number / 32 : number >> (parts - 1);
    const Index tile = rest / out.rows;
    const Index row = rest - tile * out.rows;
    const Index item = batch == 1 ? 0 : tile / tiles();
    const Index first = (tile - (batch == 1 ? 0 : item * tiles())) * each * lanes() + (number & (lanes() - 1));
    const auto start = [&](const Matrices& of) {
      return reinterpret_cast<T*>(of.data) +
             (item * of.batch_stride + (first >> (parts - 1)) * of.column_stride) * parts + (first & (parts - 1));
    };
    const Index beyond = width() - first;
    T sums[each] = {};
    T bases[each] = {};
    for (Index k = row, end = counts[row] * out.rows; k < end; k += out.rows) {
      const T* from = start(in) + sources[k] * in.row_stride * parts;
      const bool is_base = k == row && relative[row] != 0;
      for (int i = 0; i < each; ++i) {
        const T x = i * lanes() < beyond ? from[i * lanes() * in.column_stride] : 0;
        sums[i] += weights[k] * (x - bases[i]);
        if (is_base) bases[i] = x;
      }
    }
    T* to = start(out) + row * out.row_stride * parts;
    for (int i = 0; i < each; ++i) {
      if (i * lanes() < beyond) to[i * lanes() * out.column_stride] = sums[i];
    }
  }
};

}  // namespace framepipe
