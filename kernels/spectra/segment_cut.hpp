// How the lines of a correlation are cut into segments.
#pragma once

#include <algorithm>

#include "kernels/fft/layout.hpp"

namespace framepipe::fft {

/// A segment holds `hop` points of the reference, and of the vector those and `margin` more on each side.
struct SegmentCut {
  Index margin;
  Index size;

  /// Where one segment holds a whole line, the zeros before it also serve as those after it.
  Index hop(Index length) const { return size >= length + margin ? length : size - 2 * margin; }
  Index segments(Index length) const { return ceil_div(length, hop(length)); }
};

/// The cut for which `time(cut)` is least.
template <class Time>
SegmentCut quickest_cut(Index max_lag, const Time& time) {
  const Index least = 2 * max_lag + 2;
  const std::vector<Index> sizes = smooth_sizes(least, std::max<Index>(4 * least, 16384));
  return {max_lag, std::ranges::min(sizes, {}, [&](Index size) { return time(SegmentCut{max_lag, size}); })};
}

}  // namespace framepipe::fft
