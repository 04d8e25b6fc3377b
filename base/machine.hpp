// How much of the machine this process may use, under its control groups and resource limits.
#pragma once

#include <string>

#include "base/shape.hpp"

namespace framepipe {

/// The memory that can be had without swapping, being throttled or being refused. `root` holds /proc and /sys.
Index usable_memory_bytes(const std::string& root = "");

/// As many of `cores` as the CPU quota keeps busy, and as have room for their stacks.
int usable_cores(int cores, const std::string& root = "");

}  // namespace framepipe
