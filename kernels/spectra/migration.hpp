#pragma once

#include "kernels/runtime/call.hpp"

namespace framepipe {

/// Stolt's migration of each real frame, padded to twice its size both ways. `speed` is in vectors per sample of
/// two-way time, and `start` is the time of the first sample, in samples.
std::shared_ptr<const Operation> migrate(const ArrayInfo& array, double speed, double start);

}  // namespace framepipe
