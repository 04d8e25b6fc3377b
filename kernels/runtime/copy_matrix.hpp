// Moves small pieces of a block into the layout that a CPU kernel's inner loops want, and back.
#pragma once

#include "base/shape.hpp"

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

}  // namespace framepipe
