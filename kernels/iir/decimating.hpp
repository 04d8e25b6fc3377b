#pragma once

#include "kernels/iir/cascade.hpp"

namespace framepipe {

/// For the GPU: a float32 cascade and the decimation `next` in one read of the input. Null if `next` is something else,
/// or it would not pay.
std::shared_ptr<const Operation> decimating_cascade(std::shared_ptr<const Cascade> cascade, const Operation& next);

}  // namespace framepipe
