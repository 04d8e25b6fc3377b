// What a stage declares about itself beyond its operations' needs, for those who cut a recording or join its parts.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/side_array.hpp"

namespace framepipe {

/// What a stage wrote for one stretch of a recording.
struct TablePart {
  std::vector<SideArray> columns;
  Index points = 0;  ///< Of the stretch, along time. The columns may cover more, which are all missing.
};

using JoinTables = std::function<std::vector<SideArray>(const std::vector<TablePart>&, Role time)>;

struct StepTraits {
  /// Whether each point changes with the length of its line, although it reads no other point.
  PerRole<bool> uses_length;
  /// Whether it matters how far a point is from the start of its line.
  PerRole<bool> uses_position;
  /// Whether each point stands for a group of a given size, so that a line of one is still an axis.
  PerRole<bool> groups_points;
  /// Whether a point may take its value from any distance, if those between are missing.
  PerRole<bool> spans_gaps;
  /// Whether time runs along `frame` from here on.
  bool cuts_into_frames = false;

  /// The group of the output that the stage writes, if any, and how its stretches join into one along a role.
  std::string table;
  JoinTables join_tables;
};

}  // namespace framepipe
