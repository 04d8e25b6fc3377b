#pragma once

#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// `numpy.gradient(x, step)` of lines of two points or more. Real or complex; missing values count as 0.
std::shared_ptr<const Operation> gradient(const ArrayInfo& array, Role along, double step);

}  // namespace framepipe
