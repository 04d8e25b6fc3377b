// Small pieces of the messages that users read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/shape.hpp"

namespace framepipe {

/// `text` as valid UTF-8 with control characters escaped: safe for a terminal. Newlines stay if asked.
std::string printable(std::string_view text, bool keep_newlines = false);

/// `text` with each byte that is not UTF-8 written as \xNN.
std::string as_utf8(std::string_view text);

/// Likewise, but no two names come out the same: in one that holds "\x" already, backslashes are escaped too.
std::string distinct_utf8(std::string_view name);

/// "512 B", "1.5 MiB".
std::string format_bytes(Index bytes);

/// ASCII lower case, whatever the locale.
std::string lower_case(std::string_view text);

/// Compares runs of digits by their value: "shot_2" comes before "shot_10".
bool natural_less(std::string_view a, std::string_view b);

/// The entry of `known` with the smallest edit distance from `name`; empty if there are none.
std::string nearest_name(std::string_view name, const std::vector<std::string>& known);
/// Whether `name` could be a slip of the keys for `meant`.
bool resembles(std::string_view name, std::string_view meant);

}  // namespace framepipe
