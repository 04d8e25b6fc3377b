// Cell-averaging detection at a constant false-alarm rate.
#pragma once

#include "kernels/runtime/call.hpp"

namespace framepipe {

/// Cells on each side of the one under test, along one role.
struct CfarReach {
  Index guard = 0;
  Index train = 0;
  bool wraps = false;
};

/// x over the threshold that the training cells around it give for a false-alarm probability `pfa`. Real only.
std::shared_ptr<const Operation> cfar(const ArrayInfo& array, CfarReach vectors, CfarReach samples, double pfa);

}  // namespace framepipe
