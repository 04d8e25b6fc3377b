#include "pipeline/batch/joined_coordinates.hpp"

#include <algorithm>

namespace framepipe {

Coordinates joined_coordinates(std::vector<AxisRun> runs) {
  Index size = 0;
  std::vector<Index> ends;
  ends.reserve(runs.size());
  for (const AxisRun& run : runs) ends.push_back(size += run.points.size());
  return Coordinates::by_rule(size, [runs = std::move(runs), ends = std::move(ends)](Index point) {
    const auto end = std::ranges::upper_bound(ends, point);
    const AxisRun& run = runs[static_cast<std::size_t>(end - ends.begin())];
    return run.axis.coordinate(run.points.end - (*end - point)) + run.shift;
  });
}

}  // namespace framepipe
