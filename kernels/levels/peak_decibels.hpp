#pragma once

#include "kernels/runtime/operation.hpp"

namespace framepipe::levels {

/// Decibels below each frame's peak.
std::shared_ptr<const Operation> peak_decibels(const ArrayInfo& array, double per_doubling, double lowest);

}  // namespace framepipe::levels
