#pragma once

#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// The same result in as few operations as the back end has. `missing` says whether the input can hold missing values.
Operations fused(const Operations& operations, Backend backend, bool missing);

}  // namespace framepipe
