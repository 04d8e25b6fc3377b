#pragma once

#include "kernels/runtime/call.hpp"

namespace framepipe {

/// The ratio of two means that follow s += (x^2 - s) / points from 0; it is 0 for the first `long_points` - 1 points.
/// Missing values are skipped and stay missing, and it is 0 where they have over half of either mean's weight.
/// Real data only.
std::shared_ptr<const Operation> fading_power_ratio(const ArrayInfo& array, Role along, Index short_points,
                                                    Index long_points);

}  // namespace framepipe
