#pragma once

#include "kernels/runtime/call.hpp"

namespace framepipe {

inline constexpr int highest_order = 8;

/// Subtracts from each real line the least-squares polynomial through its values. Missing ones are skipped.
std::shared_ptr<const Operation> remove_polynomial(const ArrayInfo& array, Role along, int order);

}  // namespace framepipe
