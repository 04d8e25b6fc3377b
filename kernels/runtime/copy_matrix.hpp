// Moves small pieces of a block into the layout that a CPU kernel's inner loops want, and back.
#pragma once

#include "kernels/runtime/lines.hpp"

namespace framepipe {

/// Points of several lines, with any strides (in values).
template <class T>
struct Matrix {
  T* data;
  Index point_stride;
  Index line_stride;
};

/// Fast where each side has either stride equal to 1. For float, double and their `Complex`.
template <class T>
void copy_matrix(Matrix<const T> from, Matrix<T> to, Index points, Index lines);

/// Neighbouring lines, from one point of one of them on.
template <class T>
Matrix<T> matrix_at(const Lines<T>& lines, Index outer, Index inner, Index point) {
  return {lines.line(outer, inner) + point * lines.point_stride, lines.point_stride, lines.inner_stride};
}

}  // namespace framepipe
