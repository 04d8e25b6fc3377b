// Windows whose sidelobes lie a given number of decibels below the main lobe.
#pragma once

#include <string>
#include <vector>

#include "kernels/runtime/call.hpp"

namespace framepipe {

/// Dolph-Chebyshev, with a peak of 1.
std::vector<double> chebyshev_window(Index points, double sidelobes);
/// With three level sidelobes on each side, and 1 at the centre.
std::vector<double> taylor_window(Index points, double sidelobes);

/// Multiplies each line by a window of its length.
std::shared_ptr<const Operation> apply_window(std::string name, const ArrayInfo& array, Role along,
                                              std::vector<double> window);

}  // namespace framepipe
