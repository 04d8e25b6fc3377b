// The lists of a `Geometry` that have one value per vector. A probe's electrodes have `position_x` and `position_y`.
#pragma once

#include "base/geometry.hpp"

namespace framepipe {

/// For vectors that no longer lie where the old ones did.
void forget_positions(Geometry& geometry);

}  // namespace framepipe
