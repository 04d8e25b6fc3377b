#pragma once

#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// Replaces missing values as `numpy.interp` does, and a line that has no values by `empty_value`. Real or complex.
std::shared_ptr<const Operation> fill_linear(const ArrayInfo& array, Role along, double empty_value);

}  // namespace framepipe
