// What the engine does about missing values on behalf of filters, and how it learns that there are any.
#pragma once

#include "base/coding.hpp"
#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// Counts the missing values among the stored numbers of a host view.
Index count_missing(const View& stored, const Decoding& decoding, const Shape& array);

/// Copies with zeros in place of missing values, and returns whether there were any.
bool zero_missing(Context& context, const View& in, const View& out);

/// Marks point k of `out` as missing if point k * down / up of `in` is. The ratio applies along `role`.
void restore_missing(Context& context, const View& in, const View& out, Role role, Operation::Ratio ratio);

}  // namespace framepipe
