// Typed views for kernels: a block seen as lines along one role, or as frames.
#pragma once

#include "base/view.hpp"

namespace framepipe {

/// `outer * inner` lines of `length` points. Either the points of a line are adjacent (`rows()`), or the same points
/// of neighbouring lines are (`inner_stride == 1`: columns). Padding between rows must be neither used nor written.
template <class T>
struct Lines {
  T* data;
  Index length;
  Index first;  ///< The index that point 0 has in the whole line.
  Index outer;
  Index inner;
  Index point_stride;
  Index outer_stride;
  Index inner_stride;

  FRAMEPIPE_HD Index count() const { return outer * inner; }
  FRAMEPIPE_HD bool rows() const { return point_stride == 1; }
  FRAMEPIPE_HD T* line(Index o, Index i) const { return data + o * outer_stride + i * inner_stride; }
  FRAMEPIPE_HD T* line(Index number) const {
    return outer == 1 ? line(0, number) : line(number / inner, number % inner);
  }
};

/// The roles that number a view's lines: {outer, inner}.
inline std::array<Role, 2> roles_across(const View& view, Role along) {
  const Order order = with_fastest(view.order, along);
  if (view.size(order[1]) == 1) return {order[1], order[0]};
  return {order[0], order[1]};
}

/// Views of one order that agree across `along` number their lines alike.
template <class T>
Lines<T> lines_of(const View& view, Role along) {
  const auto [outer, inner] = roles_across(view, along);
  return {reinterpret_cast<T*>(view.data),
          view.size(along),
          view.box[along].begin,
          view.size(outer),
          view.size(inner),
          view.stride[along],
          view.stride[outer],
          view.stride[inner]};
}

/// Frames by indices that count from the block's corner: `frames(f, v, s)` is a sample, `frames.vector(f, v)` a vector.
template <class T>
struct Frames {
  T* data;
  Shape size;
  Shape stride;

  FRAMEPIPE_HD T* vector(Index f, Index v) const { return data + f * stride.frame + v * stride.vector; }
  FRAMEPIPE_HD T& operator()(Index f, Index v, Index s) const { return vector(f, v)[s * stride.sample]; }
};

template <class T>
Frames<T> frames_of(const View& view) {
  return {reinterpret_cast<T*>(view.data), view.shape(), view.stride};
}

}  // namespace framepipe
