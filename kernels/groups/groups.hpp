// Operations on groups of consecutive frames.
#pragma once

#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// Runs an operation that was made for one group on each of `groups`. Their results follow one another.
std::shared_ptr<const Operation> in_groups(const std::shared_ptr<const Operation>& on_one, Index groups);

/// Exchanges two roles within each of `groups` groups of frames.
std::shared_ptr<const Operation> swap_roles(const ArrayInfo& array, Role first, Role second, Index groups);
/// Whether `swap_roles` made the operation, with that role as one of the two.
bool swaps(const Operation& operation, Role role);

/// The engine would bridge from one group to the next, so the results of `in_groups` do that themselves.
class SelfBridging {
 public:
  virtual ~SelfBridging() = default;
  /// Runs the call, and returns whether to warn of bridged values.
  virtual bool run_bridged(Context& context, const Call& call) const = 0;
};

}  // namespace framepipe
