// The copies around the CPU's product. They take little of its time, and so are compiled for one instruction set only.
#pragma once

#include <algorithm>

#include "kernels/matrix/product.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe {

template <class V, class S>
FRAMEPIPE_HD void copy_run(const V* __restrict from, S* __restrict to, Index values) {
  const auto* numbers = reinterpret_cast<const RealOf<V>*>(from);
  for (Index i = 0; i < values * type_of<S>.parts(); ++i) reinterpret_cast<RealOf<S>*>(to)[i] = numbers[i];
}

/// To rows of adjacent values, `pitch` apart.
template <class V, class S>
[[gnu::noinline]] void copy_rows(const Matrices from, S* to, Index pitch) {
  Index first = 0;
  // Reading goes down the columns, a few at a time so that writing fills cache lines.
  for (; from.column_stride != 1 && first + 4 <= from.columns; first += 4) {
    for (Index row = 0; row < from.rows; ++row) {
      for (Index j = first; j < first + 4; ++j) copy_run(&from.at<V>(0, row, j), to + row * pitch + j, 1);
    }
  }
  for (Index row = 0; row < from.rows; ++row) {
    if (from.column_stride == 1) {
      copy_run(&from.at<V>(0, row, 0), to + row * pitch, from.columns);
      continue;
    }
    for (Index j = first; j < from.columns; ++j) copy_run(&from.at<V>(0, row, j), to + row * pitch + j, 1);
  }
}

/// Stores as much of a tile, `columns` wide, as the result has from column `first` on.
template <class S>
[[gnu::noinline]] void store_edge(const S* tile, Index columns, const Matrices& result, const Matrices& addend,
                                  Index first) {
  const Index width = std::min(columns, result.columns - first);
  for (Index row = 0; row < result.rows; ++row) {
    for (Index j = 0; j < width; ++j) {
      const S value = tile[row * columns + j];
      result.at<S>(0, row, first + j) = addend.data != nullptr ? value + addend.at<S>(0, row, first + j) : value;
    }
  }
}

}  // namespace framepipe
