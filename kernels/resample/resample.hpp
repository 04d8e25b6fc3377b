// Resampling and shifting of real lines with Kaiser-windowed sinc filters.
#pragma once

#include <vector>

#include "kernels/runtime/operation.hpp"

namespace framepipe {

inline constexpr Index most_ratio_term = 10000;
inline constexpr Index most_decimation = 100000;

/// SciPy's `resample_poly(x, up, down, padtype="edge")`. The terms have no common factor, and are not both 1.
std::shared_ptr<const Operation> resample(const ArrayInfo& real_array, Role along, Index up, Index down);

/// Delays by one number of points, or by one for each vector, and shifts zeros in.
std::shared_ptr<const Operation> shift(const ArrayInfo& real_array, Role along, const std::vector<double>& delays);

}  // namespace framepipe
