// One table for the stretches of a recording, as if their points followed each other along `time`.
#pragma once

#include "pipeline/step_table.hpp"

namespace framepipe {

/// Adds to the indices along `time` in a table of events.
void move_rows(std::vector<SideArray>& columns, Role time, Index by);

std::vector<SideArray> join_events(const std::vector<TablePart>& parts, Role time);
std::vector<SideArray> join_statistics(const std::vector<TablePart>& parts, Role time, Role along);

}  // namespace framepipe
