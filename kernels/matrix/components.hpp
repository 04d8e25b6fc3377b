// Filters that are made from the principal components of the data itself.
#pragma once

#include "kernels/runtime/call.hpp"

namespace framepipe {

/// Whitens each frame across its vectors, with `epsilon` times the mean eigenvalue added to each.
std::shared_ptr<const Operation> decorrelate(const ArrayInfo& array, double epsilon);

/// Takes the `drop` strongest singular components out of each `group` frames. `drop` is at least 1, and less than both
/// `group` and the values of a frame.
std::shared_ptr<const Operation> svd_filter(const ArrayInfo& array, Index group, Index drop);

}  // namespace framepipe
