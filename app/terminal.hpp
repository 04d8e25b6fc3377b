// All that the program prints passes through here, so that text from a file cannot steer a terminal.
#pragma once

#include <string>
#include <string_view>

namespace framepipe {

/// To standard output, with no newline added. Throws RunError if that cannot be written.
void print_result(std::string_view text);

/// One line to standard error.
void print_message(std::string_view text);

/// An indented `term`, and `text` wrapped in a column that starts at `column`.
std::string help_entry(const std::string& term, std::string_view text, std::size_t column);

/// "0.42 s", "3 min 20 s".
std::string format_duration(double seconds);

}  // namespace framepipe
