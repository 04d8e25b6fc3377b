// A message names a setting as its reader would write it: as a flag of the command, or as an option of the library.
#pragma once

#include <string>
#include <string_view>

namespace framepipe {

struct Wording {
  const char* place;  ///< Where settings are given: "on the command line".
  /// `name` is an option of a run ("memory") or a key of the config ("input.axes"). `value` may be empty.
  std::string (*spell)(std::string_view name, std::string_view value);
};

extern const Wording library_wording;

/// In the wording of the current run.
std::string setting(std::string_view name, std::string_view value = {});

}  // namespace framepipe
