// Order statistics of whole lines and frames. They are exact, skip missing values and take real data only.
#pragma once

#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// x minus the median of its line.
std::shared_ptr<const Operation> subtract_median(const ArrayInfo& array, Role along);

/// x over the deviation of normal noise that has its line's median of |x|; 0 where that median is 0.
std::shared_ptr<const Operation> divide_by_median_deviation(const ArrayInfo& array, Role along);

/// Limits x to plus and minus its frame's `numpy.percentile(abs(x), percent)`.
std::shared_ptr<const Operation> clip_to_percentile(const ArrayInfo& array, double percent);

}  // namespace framepipe
