// Operations that sum up stretches of each line.
#pragma once

#include <string>

#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// The mean of each `group` points, or else of the whole line; a short last group counts. With `apart`, a mean reads
/// only its own group, which must then fit in memory.
std::shared_ptr<const Operation> stack_points(const ArrayInfo& array, Role along, std::optional<Index> group,
                                              bool apart = false);
/// Whether `stack_points` made it.
bool is_stack(const Operation& operation);

/// Passes its input on, and collects mean, rms, min, max and missing of each line as side arrays in `group`. A `size`
/// must divide the line's length, and gives them a first dimension with an entry for each so many points.
std::shared_ptr<const Operation> line_statistics(const ArrayInfo& array, Role along, std::optional<Index> size,
                                                 std::string group);

}  // namespace framepipe
