// On the GPU, an IIR filter can do the work of the operation before it while it loads its points.
#pragma once

#include "kernels/fusion/rule.hpp"

namespace framepipe {

/// Whether this is a filter that loads plain float32 so far.
bool can_be_fed(const Operation& operation);

/// The pair's first operation either only widens int16, or has levels that apply on load.
std::shared_ptr<const Operation> fed_cascade(const Neighbours& pair);

}  // namespace framepipe
