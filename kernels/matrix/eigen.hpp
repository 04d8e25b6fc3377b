// The strongest eigenvectors of Gram matrices, on both back ends. docs/methods/matrices.md has the method.
#pragma once

#include "kernels/matrix/product.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe {

/// The largest matrices that stages accept. One takes 3 GiB, and minutes on a CPU.
inline constexpr Index largest_eigenproblem = 8192;

/// Rows of float64 values: `pitch` real parts, and then as many imaginary ones if they are complex.
struct SplitRows {
  double* data;
  Index pitch;
  Index parts;

  FRAMEPIPE_HD double* row(Index number) const { return data + number * parts * pitch; }
  FRAMEPIPE_HD SplitRows from(Index number) const { return {row(number), pitch, parts}; }
  template <class S>
  FRAMEPIPE_HD S get(Index number, Index column) const {
    return make_value<S>(row(number)[column], is_complex<S> ? row(number)[pitch + column] : 0);
  }
  template <class S>
  FRAMEPIPE_HD void set(Index number, Index column, S value) const {
    row(number)[column] = real_part(value);
    if constexpr (is_complex<S>) row(number)[pitch + column] = value.im;
  }
};

/// `count` eigenpairs of each matrix, strongest first.
struct Eigenpairs {
  Index count;
  double* traces;     ///< One per matrix.
  double* shares;     ///< Each eigenvalue over its matrix's trace.
  SplitRows vectors;  ///< Orthonormal, also where eigenvalues are equal.
};

/// The matrices are float64, Hermitian and not negative definite; only their lower triangles are read. The result is
/// in `Context::scratch`.
Eigenpairs strongest_eigenpairs(Context& context, const Matrices& matrices, Index batch, Index count);

Index eigenpairs_scratch_bytes(Backend backend, Type type, Index batch, Index size, Index count);

}  // namespace framepipe
