// A box of an array in memory, on the host or on a GPU.
#pragma once

#include "base/shape.hpp"
#include "base/type.hpp"

namespace framepipe {

/// Owns nothing. `box` is in the coordinates of the whole array, and `data` points at the box's first value.
struct View {
  std::byte* data = nullptr;
  Type type;
  Box box;
  Shape stride;  ///< In values, not bytes.
  Order order = all_roles;

  Shape shape() const { return shape_of(box); }
  Index size(Role role) const { return box[role].size(); }

  /// The address of a value, by its indices in the whole array.
  std::byte* at(Index frame, Index vector, Index sample) const {
    return data +
           type.bytes() * ((frame - box.frame.begin) * stride.frame + (vector - box.vector.begin) * stride.vector +
                           (sample - box.sample.begin) * stride.sample);
  }

  /// A part of this view; no data moves.
  View slice(const Box& part) const {
    return {at(part.frame.begin, part.vector.begin, part.sample.begin), type, part, stride, order};
  }

  /// Whether the values follow each other in `order` without gaps.
  bool dense() const;
};

/// Rows without padding, as files hold them.
View dense_view(void* data, Type type, const Box& box, const Order& order);

/// Rows padded so that each starts aligned for wide loads. Short rows, where that would waste much, stay dense.
View pitched_view(void* data, Type type, const Box& box, const Order& order);

/// The real (0) or imaginary (1) parts of a complex view, where they lie.
View part_view(View view, Index part);

/// A complex view as a real one with twice the points along `adjacent`, the role whose values are adjacent.
View doubled_view(const View& view, Role adjacent);

/// The bytes from a view's first value to the end of its last row's padding.
Index span_bytes(const View& view);

/// Copies the values of `to.box` between two host views of one type, whatever their strides.
void copy_values(const View& from, const View& to);

}  // namespace framepipe
