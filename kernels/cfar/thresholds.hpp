// How far above its training cells a threshold lies, for each number of them. Entry 0 is missing.
#pragma once

#include <cmath>
#include <vector>

#include "base/shape.hpp"

namespace framepipe::ring {

/// Over the sum of the cells, each of which is a mean of `looks` powers.
std::vector<double> factors_for_looks(Index most_cells, double looks, double pfa);

/// Over the cell that `place_of` names.
std::vector<double> factors_for_rank(Index most_cells, double rank, double pfa);

/// Counted from 1 for the smallest. A product such as 0.55 * 100 may come out a little high.
FRAMEPIPE_HD int place_of(double rank, int cells) {
  const auto place = static_cast<int>(std::ceil(rank * cells - 1e-9));
  return place < 1 ? 1 : place;
}

}  // namespace framepipe::ring
