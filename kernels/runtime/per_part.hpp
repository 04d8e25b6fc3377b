#pragma once

#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// Makes an operation on real lines apply to the real and imaginary parts of complex lines of the same shape.
/// That is the right result for any linear filter with real coefficients.
std::shared_ptr<const Operation> per_part(const std::shared_ptr<const Operation>& on_real);

}  // namespace framepipe
