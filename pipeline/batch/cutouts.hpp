// How the results of a series' stretches are cut into outputs.
#pragma once

#include <deque>

#include "pipeline/batch/paths.hpp"
#include "pipeline/batch/stretch_plan.hpp"

namespace framepipe {

/// What one output holds of one stretch's result.
struct Share {
  const StretchPlan* plan = nullptr;
  Range pieces;  ///< Of that stretch.
  Range points;
  Index at = 0;     ///< The place of the first point in the output.
  double from = 0;  ///< Where the output's time begins among the stretch's samples, if there are several outputs.
};

/// One output.
struct Cutout {
  OutputName name;
  Range parts;                ///< The inputs that it stands for. Another output may stand for the first or last too.
  std::vector<Share> shares;  ///< In order. Some may hold no point.
  Index points = 0;           ///< Along time, with the holes.
  double input_bytes = 0;     ///< Its share of those inputs' sizes.

  /// The points that no share holds, which lie in gaps and are missing.
  std::vector<Range> holes() const;
};

/// One for each part.
std::vector<Cutout> cut_by_input(const Series& series, const std::deque<StretchPlan>& plans);

Cutout all_in_one(const Series& series, const std::deque<StretchPlan>& plans);

/// One for each interval of `every` nanoseconds since 1970 that holds a point. The series is dated.
std::vector<Cutout> cut_by_clock(const Series& series, const std::deque<StretchPlan>& plans, std::int64_t every);

}  // namespace framepipe
