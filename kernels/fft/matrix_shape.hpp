// How a GPU cuts a long transform into two short ones.
#pragma once

#include <optional>
#include <vector>

#include "kernels/fft/butterflies.hpp"

namespace framepipe::fft {

using ColumnRadices = Radices<16, 15, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2>;
/// These are even, so that real points pair up within a row.
using FirstRowRadices = Radices<16, 10, 8>;
using SecondRowRadices = Radices<16, 15, 10, 9, 5>;

/// A segment as `height` rows of `width()` points. After the transforms of the columns, row r holds a residue: it
/// transforms to the bins r, r + height, r + 2 height and so on.
struct MatrixShape {
  int height;
  std::vector<int> column_radices;
  int first_radix;
  int second_radix;

  int width() const { return first_radix * second_radix; }
  /// The rough time for each point, beside that of an ideal shape.
  double cost() const;
};

/// The quickest shape for `size` points, if they have any.
std::optional<MatrixShape> matrix_shape(Index size);

}  // namespace framepipe::fft
