#include "io/text/words.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

namespace framepipe {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks(" \t\r\n\0", 5);
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (std::size_t begin = text.find_first_not_of(separators); begin != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(separators, begin);
    pieces.push_back(text.substr(begin, end - begin));
    begin = text.find_first_not_of(separators, end);
  }
  return pieces;
}

std::optional<double> parse_number(std::string_view text, char point) {
  constexpr std::string_view typeset_minus = "\u2212";
  std::string plain(trimmed(text));
  if (point != '.' && plain.find('.') != std::string::npos) return std::nullopt;
  std::ranges::replace(plain, point, '.');
  if (plain.starts_with(typeset_minus)) plain.replace(0, typeset_minus.size(), "-");
  if (plain.starts_with('+') && !plain.starts_with("+-")) plain.erase(0, 1);
  double value = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  const bool whole = error == std::errc() && end == plain.data() + plain.size();
  return whole && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::optional<Index> as_count(std::optional<double> number) {
  const bool is_count = number && *number >= 0 && *number <= 0x1p53 && *number == std::floor(*number);
  return is_count ? std::optional(static_cast<Index>(*number)) : std::nullopt;
}

}  // namespace framepipe
