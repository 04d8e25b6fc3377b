// Small aids for kernels that read one set of lines and write another.
#pragma once

#include "kernels/runtime/lines.hpp"

namespace framepipe {

template <class T>
FRAMEPIPE_HD Lines<const T> read_only(const Lines<T>& lines) {
  return {lines.data,  lines.length,       lines.first,        lines.outer,
          lines.inner, lines.point_stride, lines.outer_stride, lines.inner_stride};
}

/// Where the lines of both are evenly spaced throughout, makes them one batch. Their numbers stay the same.
template <class A, class B>
void join_outer(Lines<A>& a, Lines<B>& b) {
  if (a.outer_stride != a.inner * a.inner_stride || b.outer_stride != b.inner * b.inner_stride) return;
  a.inner = b.inner = a.count();
  a.outer = b.outer = 1;
}

template <class T>
FRAMEPIPE_HD T& point_of(const Lines<T>& lines, Index outer, Index inner, Index point) {
  return lines.line(outer, inner)[point * lines.point_stride];
}

/// Calls `visit(outer, inner, point)` on the CPU in the memory order of `lines`, in loops that the compiler vectorises.
template <class T, class Visit>
FRAMEPIPE_HD void visit_points(const Lines<T>& lines, Range points, Visit visit) {
  const Index inner = lines.inner;
  for (Index o = 0; o < lines.outer; ++o) {
    if (lines.rows()) {
      for (Index i = 0; i < inner; ++i) {
        for (Index p = points.begin; p < points.end; ++p) visit(o, i, p);
      }
    } else {
      for (Index p = points.begin; p < points.end; ++p) {
        for (Index i = 0; i < inner; ++i) visit(o, i, p);
      }
    }
  }
}

}  // namespace framepipe
