#include "app/terminal.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cmath>
#include <cstdio>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/posix.hpp"

namespace framepipe {

void print_result(std::string_view text) {
  const bool written = std::fputs(printable(text, true).c_str(), stdout) >= 0 && std::fflush(stdout) == 0;
  // A reader such as `head` may stop early.
  if (!written && errno != EPIPE) {
    throw RunError("cannot write to standard output: " + error_text(errno));
  }
}

void print_message(std::string_view text) { std::fputs((printable(text, true) + '\n').c_str(), stderr); }

std::string help_entry(const std::string& term, std::string_view text, std::size_t column) {
  constexpr std::size_t width = 100;
  std::string result;
  std::string line = "  " + term;
  bool fresh = line.size() < column;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    if (!fresh && (line.size() + 1 + word.size() > width || (result.empty() && line.size() == term.size() + 2))) {
      result += line + '\n';
      line.clear();
    }
    line.resize(std::max(line.size() + 1, column), ' ');
    line += word;
    fresh = false;
  }
  return result + line + '\n';
}

std::string format_duration(double seconds) {
  if (seconds < 60) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 0);
  const long long whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

}  // namespace framepipe
