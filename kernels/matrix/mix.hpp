#pragma once

#include <complex>

#include "kernels/runtime/call.hpp"

namespace framepipe {

/// `matrix @ x` at each sample, for rows of one weight per vector. A result is missing if a value that it gives a
/// weight other than 0 is.
Operations mix(const ArrayInfo& array, const std::vector<std::complex<double>>& matrix, bool complex_weights);

}  // namespace framepipe
