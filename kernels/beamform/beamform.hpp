// Delay-and-sum.
#pragma once

#include "kernels/beamform/imaging.hpp"
#include "kernels/runtime/call.hpp"

namespace framepipe {

/// Each `waves.size()` frames give one image, or one each without `compound`. An image has a frame for each y, whose
/// vectors are x and whose samples are z.
std::shared_ptr<const Operation> beamform(const ArrayInfo& array, beams::Imaging imaging);

}  // namespace framepipe
