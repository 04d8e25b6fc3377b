// The note of a driver that reads on where a file is cut short. Samples are lost, so a run makes it a warning.
#pragma once

#include <string_view>

namespace framepipe {

/// How that note begins.
inline constexpr std::string_view truncation_note = "the file is truncated";

}  // namespace framepipe
