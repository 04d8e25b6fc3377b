#pragma once

#include "kernels/runtime/operation.hpp"

namespace framepipe {

struct Fused {
  std::shared_ptr<const Operation> operation;
  Operations parts;
};

/// The same result in as few operations as the back end has. `missing` says whether the input can hold missing values.
std::vector<Fused> fused(const Operations& operations, Backend backend, bool missing);

}  // namespace framepipe
