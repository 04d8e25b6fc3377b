// Files take dense views in their own coordinates, but one file's share of a block is seldom either.
#pragma once

#include "base/function_ref.hpp"
#include "base/view.hpp"

namespace framepipe {

enum class Transfer : std::uint8_t { read, write };

/// Calls `transfer` with dense views that cover `view`, with `origin` taken off their indices along `role`. Where
/// `view` is not dense, the values pass through small buffers. `in_order` keeps to one large piece at a time, which
/// suits compressed files.
void transfer_densely(const View& view, Role role, Index origin, Transfer direction, bool in_order,
                      FunctionRef<void(const View&)> transfer);

}  // namespace framepipe
