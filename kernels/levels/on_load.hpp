// The levels that a GPU kernel can apply to real lines as it loads them: a straight line off, and then weights.
#pragma once

#include "base/shape.hpp"

namespace framepipe::levels {

union State;

/// Points count from the block's first.
struct OnLoad {
  const State* fits = nullptr;  ///< Null, or one for each line.
  double centre = 0;            ///< Where a fit has its middle.
  const float* weights = nullptr;
  Range ones;  ///< Where the weights change nothing.
};

}  // namespace framepipe::levels
