#include "pipeline/config/quantity.hpp"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>

#include "base/text.hpp"
#include "base/units.hpp"
#include "pipeline/config/node.hpp"

namespace framepipe {
namespace {

/// Replaces the signs that word processors put in with those of a keyboard.
std::string typed_form(std::string_view written) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 7> replacements{{{"\u00a0", " "},
                                                                                       {"\u202f", " "},
                                                                                       {"\u2009", " "},
                                                                                       {"\t", " "},
                                                                                       {"\u2212", "-"},
                                                                                       {"\u00b5", "u"},
                                                                                       {"\u03bc", "u"}}};
  std::string text(written);
  for (const auto& [from, to] : replacements) {
    for (auto place = text.find(from); place != std::string::npos; place = text.find(from, place)) {
      text.replace(place, from.size(), to);
    }
  }
  text.erase(text.find_last_not_of(" \n\r") + 1);
  return text;
}

class QuantityReader {
 public:
  explicit QuantityReader(std::string_view written) : written_(written), text_(typed_form(written)), rest_(text_) {}

  Quantity read() {
    if (rest_.starts_with('(') && rest_.ends_with("j)")) rest_ = rest_.substr(1, rest_.size() - 2);
    skip_spaces();
    if (const auto integer = whole_number()) return {static_cast<double>(*integer), "", {}, integer};
    const double value = number();
    if (rest_.starts_with(',')) {
      refuse(
          "has a comma; write decimals with a point (0.5), thousands without a mark, and lists in brackets ([0, 5])");
    }
    skip_spaces();
    if (rest_.empty()) return {value};
    if (rest_ == "j") return {0, "", value};
    if (rest_.ends_with('j') && (rest_.front() == '+' || rest_.front() == '-')) return {value, "", imaginary_part()};
    const Unit found = unit();
    const double scaled = found.to_base(value);
    if (!std::isfinite(scaled)) refuse("is too large");
    return {scaled, found.base};
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    throw UsageError(fmt::format("{} {}", in_quotes(std::string(written_)), reason));
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  std::optional<std::int64_t> whole_number() const {
    const int base = rest_.starts_with("0x") ? 16 : rest_.starts_with("0o") ? 8 : 10;
    const std::string_view digits = rest_.substr(base == 10 ? 0 : 2);
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    return error == std::errc() && end == digits.data() + digits.size() ? std::optional(value) : std::nullopt;
  }

  double number() {
    if (rest_.starts_with('+') && !rest_.starts_with("+-")) rest_.remove_prefix(1);
    double value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error == std::errc::result_out_of_range) refuse("is too large or too small for a 64-bit float");
    if (error != std::errc() || !std::isfinite(value)) refuse("is not a finite number");
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    return value;
  }

  double imaginary_part() {
    const double sign = rest_.front() == '-' ? -1 : 1;
    rest_.remove_prefix(1);
    skip_spaces();
    const double value = number();
    if (rest_ != "j") refuse("is not a complex number such as 1-2j");
    return sign * value;
  }

  Unit unit() const {
    if (const std::optional<Unit> known = parse_unit(rest_)) return *known;
    if (rest_ == "mhz") refuse("could be millihertz or megahertz; write mHz or MHz");
    if (rest_.find_first_of("0123456789._'") == 0 && !rest_.starts_with("1/")) {
      refuse("is not a number; write thousands without a mark, and lists in brackets");
    }
    refuse(fmt::format("has the unknown unit {}{}", in_quotes(std::string(rest_)),
                       suggestion(std::string(rest_), common_units())));
  }

  std::string_view written_;
  std::string text_;
  std::string_view rest_;
};

}  // namespace

Quantity parse_quantity(std::string_view text) {
  constexpr std::size_t longest = 1000;
  if (text.size() > longest) throw UsageError(in_quotes(std::string(text)) + " is too long for a number");
  return QuantityReader(text).read();
}

}  // namespace framepipe
