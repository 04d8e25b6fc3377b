#pragma once

#include "kernels/runtime/call.hpp"

namespace framepipe {

/// `matrix @ x` at each sample, for rows of one weight per vector. A result is missing if a value that it gives a
/// weight other than 0 is.
std::shared_ptr<const Operation> mix(const ArrayInfo& array, const std::vector<double>& matrix);

}  // namespace framepipe
