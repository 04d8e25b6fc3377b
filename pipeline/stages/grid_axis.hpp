#pragma once

#include "base/signal.hpp"
#include "pipeline/options.hpp"

namespace framepipe {

/// The axis of a grid of pixels.
inline Axis axis_of(const Grid& grid) {
  Axis axis{.size = grid.count, .start = grid.start, .unit = "m"};
  if (grid.count > 1 && grid.stop != grid.start) {
    axis.step = (grid.stop - grid.start) / static_cast<double>(grid.count - 1);
  }
  return axis;
}

}  // namespace framepipe
