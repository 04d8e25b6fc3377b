// The JSON file that --report asks for.
#pragma once

#include "include/framepipe/framepipe.hpp"

namespace framepipe {

/// Before the batch: makes the folder, and refuses a path that holds anything but an earlier report.
void check_report_path(const std::string& path);

/// Whether a report of an earlier run lies there.
bool holds_report(const std::string& path);

void write_report(const std::string& path, const Report& result, const Shard& shard, double seconds);

}  // namespace framepipe
