#include "base/text.hpp"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <numeric>

namespace framepipe {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_printable(unsigned code) {
  const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool breaks_or_reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  // Cairo and YAML parsers refuse these.
  const bool noncharacter = (code & 0xfffeU) == 0xfffe || (code >= 0xfdd0 && code <= 0xfdef);
  return !control && !breaks_or_reorders && !noncharacter;
}

/// Writes as \xNN each byte that is not part of a character to keep.
template <class Keep>
std::string escaped(std::string_view text, const Keep& keep) {
  std::string result;
  const char* end = text.data() + text.size();
  const char* valid_end = text.data();
  for (const char* next = text.data(); next != end;) {
    if (next >= valid_end) valid_end = utf8::find_invalid(next, end);
    const char* character = next;
    if (next != valid_end && keep(utf8::unchecked::next(next))) {
      result.append(character, next);
      continue;
    }
    next = std::max(next, character + 1);
    for (; character != next; ++character) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(*character));
  }
  return result;
}

std::string_view take_number(std::string_view& text) {
  const auto length = static_cast<std::size_t>(std::find_if_not(text.begin(), text.end(), is_digit) - text.begin());
  std::string_view digits = text.substr(0, length);
  text.remove_prefix(length);
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  return digits;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string printable(std::string_view text, bool keep_newlines) {
  return escaped(text, [=](unsigned code) { return is_printable(code) || (keep_newlines && code == '\n'); });
}

std::string as_utf8(std::string_view text) {
  return escaped(text, [](unsigned) { return true; });
}

std::string distinct_utf8(std::string_view name) {
  const bool looks_escaped = name.find("\\x") != std::string_view::npos;
  return escaped(name, [=](unsigned code) { return code != '\\' || !looks_escaped; });
}

std::string format_bytes(Index bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::string_view prefixes = "KMGTPE";
  double size = static_cast<double>(bytes) / 1024;
  std::size_t prefix = 0;
  for (; size >= 1024; ++prefix) size /= 1024;
  return fmt::format("{:.{}f} {}iB", size, size < 100 ? 1 : 0, prefixes[prefix]);
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

bool natural_less(std::string_view a, std::string_view b) {
  const bool tie = a < b;
  while (!a.empty() && !b.empty()) {
    if (is_digit(a[0]) && is_digit(b[0])) {
      const std::string_view x = take_number(a);
      const std::string_view y = take_number(b);
      if (x != y) return x.size() != y.size() ? x.size() < y.size() : x < y;
    } else if (a[0] != b[0]) {
      return static_cast<unsigned char>(a[0]) < static_cast<unsigned char>(b[0]);
    } else {
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.empty() && b.empty() ? tie : a.empty();
}

std::string nearest_name(std::string_view name, const std::vector<std::string>& known) {
  const std::string wanted = lower_case(name.substr(0, 200));
  const auto nearest = std::min_element(known.begin(), known.end(), [&](const auto& a, const auto& b) {
    return edit_distance(wanted, lower_case(a)) < edit_distance(wanted, lower_case(b));
  });
  return nearest == known.end() ? "" : *nearest;
}

bool resembles(std::string_view name, std::string_view meant) {
  const std::string typed = lower_case(name.substr(0, 200));
  return 2 * edit_distance(typed, lower_case(meant)) <= std::max(typed.size(), meant.size());
}

}  // namespace framepipe
