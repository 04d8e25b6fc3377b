// Moves values between views within one back end's memory.
#pragma once

#include "kernels/runtime/call.hpp"

namespace framepipe {

/// The views have one shape and type, and any strides or orders. Their boxes need not start at the same place.
void copy_view(Context& context, const View& from, const View& to);

/// Copies complex values to real and imaginary parts, and back. The parts have one layout, in the order of the whole.
void split_parts(Context& context, const View& from, const std::array<View, 2>& parts);
void join_parts(Context& context, const std::array<View, 2>& parts, const View& to);

/// `to` takes, along `role`, the points `indices[to.box[role].begin ...]` of `from`. `indices` is in the back end.
void gather_points(Context& context, const View& from, const View& to, Role role, const Index* indices);

/// Changes the memory order and nothing else.
std::shared_ptr<const Operation> reorder(const ArrayInfo& array, const Order& order);

}  // namespace framepipe
