// Recordings that are several files with one name and different suffixes.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "io/posix.hpp"

namespace framepipe {

/// In lower case, with the dot. Empty if there is none.
std::string suffix_of(const std::string& path);

using Suffixes = std::initializer_list<std::string_view>;

/// The file that is named like `path`, but for the first of `suffixes` that one has. They are in lower case, and match
/// in any. That is `path` itself if it has one of them.
std::optional<std::string> find_companion(const std::string& path, Suffixes suffixes);

/// Likewise, but throws RunError that names the file if it is missing. `content` is what it holds: "the samples".
std::string require_companion(const std::string& path, Suffixes suffixes, const char* content);

[[noreturn]] void refuse_missing_companion(const std::string& path, const std::string& companion, const char* content);

/// All of a small file, less a byte-order mark of UTF-8.
std::string read_text(const OpenFile& file);

}  // namespace framepipe
