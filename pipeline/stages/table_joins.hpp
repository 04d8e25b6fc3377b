// One table for the stretches of a recording, as if their points followed each other along `time`.
#pragma once

#include "pipeline/step_table.hpp"

namespace framepipe {

std::vector<SideArray> join_events(const std::vector<TablePart>& parts, Role time);
std::vector<SideArray> join_statistics(const std::vector<TablePart>& parts, Role time, Role along);

}  // namespace framepipe
