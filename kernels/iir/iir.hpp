#pragma once

#include <string>

#include "kernels/iir/design.hpp"
#include "kernels/runtime/operation.hpp"

namespace framepipe {

inline constexpr Index most_butterworth_order = 16;
inline constexpr Index most_sections = 64;

/// The operations that apply stable sections to real lines, as `sosfiltfilt` does if `zero_phase`, else as `sosfilt`.
Operations iir(const std::string& name, const ArrayInfo& real_array, Role along, const IirDesign& design,
               bool zero_phase);

}  // namespace framepipe
