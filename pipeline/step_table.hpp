// The table that a stage writes beside the samples, for those who join the parts of a recording.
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

struct StepTable {
  std::string group;  ///< Of the output. Empty if the stage writes no table.
  JoinTables join;    ///< Makes one table of its stretches' along a role.
};

}  // namespace framepipe
