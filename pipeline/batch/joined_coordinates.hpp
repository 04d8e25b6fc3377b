#pragma once

#include "base/signal.hpp"

namespace framepipe {

/// Some points of an axis, all moved by the same amount.
struct AxisRun {
  Axis axis;
  Range points;
  double shift = 0;
};

/// Those of the runs, one after the other. They are not copied.
Coordinates joined_coordinates(std::vector<AxisRun> runs);

}  // namespace framepipe
