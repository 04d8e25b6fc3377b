// Statistics of a window that moves along each line. A window of w covers i - w/2 ... i + (w-1)/2, cut off at the
// line's ends; missing values are skipped, and stay missing.
#pragma once

#include "kernels/runtime/operation.hpp"

namespace framepipe {

// For real or complex data.

std::shared_ptr<const Operation> moving_mean(const ArrayInfo& array, Role along, Index window);
std::shared_ptr<const Operation> subtract_moving_mean(const ArrayInfo& array, Role along, Index window);
/// The result is real.
std::shared_ptr<const Operation> moving_rms(const ArrayInfo& array, Role along, Index window);
std::shared_ptr<const Operation> divide_by_moving_rms(const ArrayInfo& array, Role along, Index window);
/// The mean of |x|^2 over the last `short_window` points over that over the last `long_window`; 0 until there are
/// that many, and where under half of either window is present. The line must hold `long_window`. The result is real.
std::shared_ptr<const Operation> trailing_power_ratio(const ArrayInfo& array, Role along, Index short_window,
                                                      Index long_window);

// For real data.

std::shared_ptr<const Operation> moving_median(const ArrayInfo& array, Role along, Index window);
std::shared_ptr<const Operation> subtract_moving_median(const ArrayInfo& array, Role along, Index window);
/// With m the moving median and d = |x - m|: m where d > threshold * the moving median of d, else x.
std::shared_ptr<const Operation> despike(const ArrayInfo& array, Role along, Index window, double threshold);

}  // namespace framepipe
