#pragma once

#include <vector>

#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// Overlap-save is much faster long before this.
inline constexpr Index most_direct_taps = 4096;

/// y[k] = sum of taps[j] * x[k + advance - j] on real lines, with zeros outside the line. The time per point grows in
/// steps of 20 taps.
std::shared_ptr<const Operation> direct_fir(const ArrayInfo& real_array, Role along, const std::vector<double>& taps,
                                            Index advance);

}  // namespace framepipe
