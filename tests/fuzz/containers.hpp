// The parsers that read files: each driver, and that of text tables.
#pragma once

#include <string_view>

namespace framepipe::test {

/// In the bytes of a recording of several files, this lies between one and the next.
inline constexpr std::string_view file_separator = "\n--8<--\n";

bool is_container_target(std::string_view target);

/// Stores `bytes` under the names that the format has, and reads all that they hold. Throws as the parser does.
void read_container(std::string_view target, std::string_view bytes);

}  // namespace framepipe::test
