// The pieces of the text that instruments and spreadsheets write.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/shape.hpp"

namespace framepipe {

/// Without blanks at either end.
std::string_view trimmed(std::string_view text);

/// The pieces between any of the `separators`, less the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// Nothing unless all of `text` is one finite number, whatever the locale. `point` comes before its decimals.
std::optional<double> parse_number(std::string_view text, char point = '.');

/// Nothing unless the number is whole, not negative, and so small that sums of a few cannot overflow.
std::optional<Index> as_count(std::optional<double> number);

}  // namespace framepipe
