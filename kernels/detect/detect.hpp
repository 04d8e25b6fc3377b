#pragma once

#include <string>

#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// Passes real data on, and lists each run of samples above `threshold` in the side arrays
/// `group`/{frame, vector, start, stop, peak, value}.
std::shared_ptr<const Operation> detect(const ArrayInfo& array, double threshold, const std::string& group);

}  // namespace framepipe
