#pragma once

#include <algorithm>

#include "base/shape.hpp"

namespace framepipe::moving {

/// The points i - before ... i + after.
struct Window {
  Index before;
  Index after;

  /// Reaching further than the line is long would change nothing.
  static Window centred(Index size, Index line_length) {
    return {std::min(size / 2, line_length - 1), std::min((size - 1) / 2, line_length - 1)};
  }

  FRAMEPIPE_HD Index size() const { return before + after + 1; }
  FRAMEPIPE_HD Range around(Range points) const { return {points.begin - before, points.end + after}; }
};

}  // namespace framepipe::moving
