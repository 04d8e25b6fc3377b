#include "kernels/runtime/copy_matrix.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/runtime/map.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe {
namespace {

/// Rows of a large array lie too far apart for the hardware to fetch them ahead.
constexpr Index rows_ahead = 8;

/// For a row as short as a panel's, a call of memcpy would take longer than the copying.
template <class T>
void copy_row(const T* from, Index values, T* to) {
  constexpr Index piece = 32 / sizeof(T);
  if (values % piece != 0 || values > 8 * piece) return static_cast<void>(std::copy_n(from, values, to));
#pragma GCC unroll 8
  for (Index i = 0; i < 8 * piece; i += piece) {
    if (i < values) std::memcpy(to + i, from + i, piece * sizeof(T));
  }
}

template <class T>
void transpose_4x4(const T* from, Index from_pitch, T* to, Index to_pitch) {
  if constexpr (std::is_same_v<T, float>) {
    using Four = float __attribute__((vector_size(16), aligned(4), may_alias));
    const auto row = [&](Index i) { return *reinterpret_cast<const Four*>(from + i * from_pitch); };
    const Four a = __builtin_shufflevector(row(0), row(1), 0, 4, 1, 5);
    const Four b = __builtin_shufflevector(row(0), row(1), 2, 6, 3, 7);
    const Four c = __builtin_shufflevector(row(2), row(3), 0, 4, 1, 5);
    const Four d = __builtin_shufflevector(row(2), row(3), 2, 6, 3, 7);
    *reinterpret_cast<Four*>(to) = __builtin_shufflevector(a, c, 0, 1, 4, 5);
    *reinterpret_cast<Four*>(to + to_pitch) = __builtin_shufflevector(a, c, 2, 3, 6, 7);
    *reinterpret_cast<Four*>(to + 2 * to_pitch) = __builtin_shufflevector(b, d, 0, 1, 4, 5);
    *reinterpret_cast<Four*>(to + 3 * to_pitch) = __builtin_shufflevector(b, d, 2, 3, 6, 7);
  } else {
    for (int i = 0; i < 4; ++i) {
      for (int j = 0; j < 4; ++j) to[i * to_pitch + j] = from[j * from_pitch + i];
    }
  }
}

template <class T>
void copy_each(Matrix<const T> from, Matrix<T> to, Range points, Range lines) {
  for (Index l = lines.begin; l < lines.end; ++l) {
    for (Index p = points.begin; p < points.end; ++p) {
      to.data[l * to.line_stride + p * to.point_stride] = from.data[l * from.line_stride + p * from.point_stride];
    }
  }
}

}  // namespace

template <class T>
void copy_matrix(Matrix<const T> from, Matrix<T> to, Index points, Index lines) {
  if (lines > 1 && from.line_stride == 1) {  // From here on, "points" are what the source has adjacent.
    std::swap(from.point_stride, from.line_stride);
    std::swap(to.point_stride, to.line_stride);
    std::swap(points, lines);
  }
  if (from.point_stride == 1 && to.point_stride == 1) {
    for (Index l = 0; l < lines; ++l) {
      if (l + rows_ahead < lines) prefetch_if_short(from.data + (l + rows_ahead) * from.line_stride, points);
      copy_row(from.data + l * from.line_stride, points, to.data + l * to.line_stride);
    }
    return;
  }
  const bool transposes = from.point_stride == 1 && to.line_stride == 1;
  const Index fast_lines = transposes ? lines / 4 * 4 : 0;
  const Index fast_points = points / 4 * 4;
  for (Index l = 0; l < fast_lines; l += 4) {
    for (Index ahead = l + rows_ahead; ahead < std::min(lines, l + rows_ahead + 4); ++ahead) {
      prefetch_if_short(from.data + ahead * from.line_stride, points);
    }
    for (Index p = 0; p < fast_points; p += 4) {
      transpose_4x4(from.data + l * from.line_stride + p, from.line_stride, to.data + p * to.point_stride + l,
                    to.point_stride);
    }
    copy_each(from, to, {fast_points, points}, {l, l + 4});
  }
  copy_each(from, to, {0, points}, {fast_lines, lines});
}

template void copy_matrix(Matrix<const float>, Matrix<float>, Index, Index);
template void copy_matrix(Matrix<const double>, Matrix<double>, Index, Index);
template void copy_matrix(Matrix<const Complex<float>>, Matrix<Complex<float>>, Index, Index);
template void copy_matrix(Matrix<const Complex<double>>, Matrix<Complex<double>>, Index, Index);

}  // namespace framepipe
