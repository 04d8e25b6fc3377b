#pragma once

#include "kernels/runtime/call.hpp"

namespace framepipe {

/// A further base of a Gatherer whose data may call for more rounds than it plans.
class Refining {
 public:
  virtual ~Refining() = default;
  /// Asked after each round, with the call that `end_round` had.
  virtual bool wants_another_round(Context& context, const Call& call) const = 0;
};

}  // namespace framepipe
