// What kernels and the functions that make operations need to know of them, without the class itself.
#pragma once

#include <memory>
#include <vector>

#include "base/view.hpp"
#include "kernels/runtime/context.hpp"

namespace framepipe {

class Operation;
using Operations = std::vector<std::shared_ptr<const Operation>>;
struct Losses;

/// The shape and type of a whole array.
struct ArrayInfo {
  Shape shape;
  Type type;
};

inline ArrayInfo resized(ArrayInfo array, Role along, Index length, Type type) {
  array.shape[along] = length;
  array.type = type;
  return array;
}

/// One block of work. `in` and `out` never overlap, and may be unaligned slices of larger buffers.
struct Call {
  View in;               ///< Exactly `input_box(out.box)`; in `gather`, `gather_box(own)`.
  View out;              ///< Unused in `gather`.
  bool missing = false;  ///< Whether `in` may hold missing values.

  /// Null when the block holds whole lines along the roles that carry or gather. Otherwise `Traits::state_bytes` for
  /// each line (or frame) of the block, numbered as by `lines_of`, in the back end's memory, and zero before first use.
  std::byte* state = nullptr;
  Box own;                   ///< In `gather`: the part of the input that this call accounts for.
  int round = 0;             ///< In `gather`.
  View raw;                  ///< For an operation that bridges, if `missing`: `in` as it was before.
  Losses* losses = nullptr;  ///< The run's, if it keeps count.
};

/// A pitched view of new scratch memory.
inline View scratch_view(Context& context, Type type, const Box& box, const Order& order) {
  View view = pitched_view(nullptr, type, box, order);
  view.data = context.scratch<std::byte>(span_bytes(view));
  return view;
}

}  // namespace framepipe
