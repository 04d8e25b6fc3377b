#include "pipeline/config/quantity.hpp"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>
#include <numbers>

#include "base/text.hpp"
#include "pipeline/config/node.hpp"

namespace framepipe {
namespace {

/// One `symbol` is `times / per` of `base`. Dividing keeps "20 ms" the double nearest to 0.02.
struct Unit {
  std::string_view symbol;
  std::string_view base;
  double times = 1;
  double per = 1;
};

// clang-format off
constexpr std::array<Unit, 34> units{{
    {"s", "s"}, {"sec", "s"}, {"ms", "s", 1, 1e3}, {"us", "s", 1, 1e6}, {"ns", "s", 1, 1e9}, {"ps", "s", 1, 1e12},
    {"min", "s", 60}, {"h", "s", 3600},
    {"m", "m"}, {"km", "m", 1e3}, {"cm", "m", 1, 100}, {"mm", "m", 1, 1e3}, {"um", "m", 1, 1e6}, {"nm", "m", 1, 1e9},
    {"Hz", "Hz"}, {"kHz", "Hz", 1e3}, {"MHz", "Hz", 1e6}, {"GHz", "Hz", 1e9}, {"THz", "Hz", 1e12},
    {"mHz", "Hz", 1, 1e3}, {"uHz", "Hz", 1, 1e6},
    {"1/m", "1/m"}, {"/m", "1/m"}, {"1/km", "1/m", 1, 1e3}, {"1/mm", "1/m", 1e3},
    {"m/s", "m/s"}, {"km/s", "m/s", 1e3}, {"km/h", "m/s", 1e3, 3600}, {"mm/us", "m/s", 1e3},
    {"rad", "rad"}, {"mrad", "rad", 1, 1e3}, {"deg", "rad", std::numbers::pi, 180},
    {"\u00b0", "rad", std::numbers::pi, 180},
    {"dB", "dB"},
}};
// clang-format on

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
    const Unit& found = unit();
    const double scaled = value * found.times / found.per;
    if (!std::isfinite(scaled)) refuse("is too large");
    return {scaled, std::string(found.base)};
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

  const Unit& unit() const {
    const std::string lower = lower_case(rest_);
    // Elsewhere the letter case tells nothing, but m and M differ by a factor of 1e9.
    if (rest_ == "mhz") refuse("could be millihertz or megahertz; write mHz or MHz");
    std::vector<std::string> symbols;
    for (const Unit& known : units) {
      const bool free_case = lower.ends_with("hz") || lower == "db" || lower == "km";
      const bool same_prefix = lower != "mhz" || rest_.front() == known.symbol.front();
      if (rest_ == known.symbol || (free_case && same_prefix && lower == lower_case(known.symbol))) return known;
      symbols.emplace_back(known.symbol);
    }
    if (rest_.find_first_of("0123456789._'") == 0 && !rest_.starts_with("1/")) {
      refuse("is not a number; write thousands without a mark, and lists in brackets");
    }
    refuse(fmt::format("has the unknown unit {}{}", in_quotes(std::string(rest_)),
                       suggestion(std::string(rest_), symbols)));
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
