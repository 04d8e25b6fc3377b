// Operations that only pick and rearrange values.
#pragma once

#include <vector>

#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// The points first, first + step, ... along a role; `step` may be negative. `bounded` says that a longer line would
/// not simply give more of them.
std::shared_ptr<const Operation> select_evenly(const ArrayInfo& array, Role along, Index first, Index step,
                                               Index points, bool bounded);

std::shared_ptr<const Operation> select_points(const ArrayInfo& array, Role along, std::vector<Index> indices);

/// Cuts each frame along `sample` into frames of `size`, which start `hop` apart.
std::shared_ptr<const Operation> split_frames(const ArrayInfo& array, Index size, Index hop);

/// Likewise from each of `starts` on. What lies outside the input is missing.
std::shared_ptr<const Operation> cut_frames(const ArrayInfo& array, Index size, std::vector<Index> starts);

}  // namespace framepipe
