#pragma once

#include "kernels/runtime/call.hpp"

namespace framepipe {

/// Frame j of the result is the mean over all frames of each vector's correlation with vector `sources[j]`, for lags
/// from -`max_lag` to `max_lag`. A pair skips the frames in which either has no values.
Operations correlate_pairs(const ArrayInfo& array, std::vector<Index> sources, Index max_lag);

}  // namespace framepipe
