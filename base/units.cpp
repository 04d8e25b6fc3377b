#include "base/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numbers>

#include "base/text.hpp"

namespace framepipe {
namespace {

/// The exponents of the units in `base_symbols`.
using Powers = std::array<int, 4>;
constexpr std::array<std::string_view, 4> base_symbols{"dB", "rad", "m", "s"};
constexpr Powers level{1, 0, 0, 0};
constexpr Powers angle{0, 1, 0, 0};
constexpr Powers length{0, 0, 1, 0};
constexpr Powers duration{0, 0, 0, 1};
constexpr Powers frequency{0, 0, 0, -1};
constexpr Powers counted{};

struct Measure {
  Powers powers{};
  double times = 1;
  double per = 1;

  void multiply(const Measure& other, int exponent) {
    for (std::size_t i = 0; i < powers.size(); ++i) powers[i] += exponent * other.powers[i];
    times *= std::pow(exponent > 0 ? other.times : other.per, std::abs(exponent));
    per *= std::pow(exponent > 0 ? other.per : other.times, std::abs(exponent));
  }
};

/// Lists are divided by blanks. Names may have any letter case and a plural "s".
struct Entry {
  std::string_view symbols;
  std::string_view names;
  Measure measure;
  bool takes_prefix = false;
};

constexpr std::array<Entry, 19> entries{{
    {"s", "sec second", {duration}, true},
    {"", "min minute", {duration, 60}},
    {"h", "hr hour", {duration, 3600}},
    {"d", "day", {duration, 86400}},
    {"", "week", {duration, 604800}},
    {"", "hz hertz sps", {frequency}, true},
    {"m", "meter metre", {length}, true},
    {"", "micron", {length, 1, 1e6}},
    {"in", "inch inches", {length, 254, 1e4}},
    {"", "ft foot feet", {length, 3048, 1e4}},
    {"ftUS", "us_survey_foot us_survey_feet", {length, 1200, 3937}},
    {"yd", "yard", {length, 9144, 1e4}},
    {"mi", "mile", {length, 1609344, 1e3}},
    {"nmi", "nautical_mile", {length, 1852}},
    {"", "rad radian", {angle}, true},
    {"\u00b0 dega", "deg degree", {angle, std::numbers::pi, 180}},
    {"", "db decibel", {level}},
    {"Sa", "sample", {counted}, true},
    {"", "cycle", {counted}},
}};

struct Prefix {
  std::string_view symbols;
  std::string_view names;
  int exponent = 0;
};

// clang-format off
constexpr std::array<Prefix, 24> prefixes{{
    {"q", "quecto", -30}, {"r", "ronto", -27}, {"y", "yocto", -24}, {"z", "zepto", -21}, {"a", "atto", -18},
    {"f", "femto", -15}, {"p", "pico", -12}, {"n", "nano", -9}, {"u \u00b5 \u03bc", "micro", -6}, {"m", "milli", -3},
    {"c", "centi", -2}, {"d", "deci", -1}, {"da", "deca deka", 1}, {"h", "hecto", 2}, {"k K", "kilo", 3},
    {"M", "mega", 6}, {"G", "giga", 9}, {"T", "tera", 12}, {"P", "peta", 15}, {"E", "exa", 18}, {"Z", "zetta", 21},
    {"Y", "yotta", 24}, {"R", "ronna", 27}, {"Q", "quetta", 30},
}};
// clang-format on

bool lists(std::string_view list, std::string_view word) {
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(' '));
    if (item == word) return true;
    list.remove_prefix(std::min(item.size() + 1, list.size()));
  }
  return false;
}

const Entry* entry_named(std::string_view word) {
  const std::string name = lower_case(word);
  const std::string singular = name.ends_with('s') ? name.substr(0, name.size() - 1) : name;
  const auto* found = std::find_if(entries.begin(), entries.end(), [&](const Entry& entry) {
    return lists(entry.symbols, word) || lists(entry.names, name) || lists(entry.names, singular);
  });
  return found == entries.end() ? nullptr : found;
}

std::optional<Measure> as_spelt(std::string_view word) {
  if (const Entry* entry = entry_named(word)) return entry->measure;
  for (std::size_t cut = 1; cut < word.size(); ++cut) {
    const Entry* entry = entry_named(word.substr(cut));
    if (entry == nullptr || !entry->takes_prefix) continue;
    for (const Prefix& prefix : prefixes) {
      if (!lists(prefix.symbols, word.substr(0, cut)) && !lists(prefix.names, lower_case(word.substr(0, cut))))
        continue;
      Measure measure = entry->measure;
      measure.multiply({counted, 10}, prefix.exponent);
      return measure;
    }
  }
  return std::nullopt;
}

std::optional<Measure> measure_of(std::string_view word) {
  if (word == "mhz") return std::nullopt;
  if (word == "ghz" || word == "thz") return as_spelt(word == "ghz" ? "GHz" : "THz");
  // Capitals throughout tell nothing of the prefix: nobody means megaseconds by "MSEC".
  const bool capitals = std::none_of(word.begin(), word.end(), [](char c) { return c >= 'a' && c <= 'z'; });
  const bool is_rate = word.ends_with("HZ") || word.ends_with("SPS");
  return as_spelt(capitals && !is_rate ? lower_case(word) : std::string(word));
}

bool take(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

/// "2", "-1", "^-1" or "**-1". Without one it is 1.
std::optional<int> take_exponent(std::string_view& text) {
  const bool marked = take(text, "^") || take(text, "**");
  int exponent = 1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), exponent);
  if ((marked && error != std::errc()) || exponent == 0 || exponent < -4 || exponent > 4) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return exponent;
}

std::string base_named(const Powers& powers) {
  if (powers == frequency) return "Hz";
  std::vector<std::string> above;
  std::string below;
  for (std::size_t i = 0; i < powers.size(); ++i) {
    const int size = std::abs(powers[i]);
    const std::string factor = std::string(base_symbols[i]) + (size > 1 ? "^" + std::to_string(size) : "");
    if (powers[i] > 0) above.push_back(factor);
    if (powers[i] < 0) below += "/" + factor;
  }
  return (above.empty() && !below.empty() ? "1" : fmt::to_string(fmt::join(above, " "))) + below;
}

}  // namespace

std::optional<Unit> parse_unit(std::string_view text) {
  // Digitisers count samples: "MS/s".
  if (text.size() == 4 && text.ends_with("S/s")) return parse_unit(std::string{text[0], 'H', 'z'});
  if (text == "S/s") return parse_unit("Hz");
  skip(text, " ");
  if (text.starts_with("1/") || text.starts_with("1 /")) text.remove_prefix(1);
  if (text.empty()) return std::nullopt;
  Measure product;
  for (; !text.empty(); skip(text, " ")) {
    skip(text, " ");
    const int sign = take(text, "/") || take(text, "per ") ? -1 : 1;
    skip(text, " *.");
    const std::string_view word = text.substr(0, text.find_first_of(" /*.^-0123456789"));
    text.remove_prefix(word.size());
    const std::optional<Measure> factor = measure_of(word);
    const std::optional<int> exponent = take_exponent(text);
    if (!factor || !exponent) return std::nullopt;
    product.multiply(*factor, sign * *exponent);
  }
  if (!std::isnormal(product.times / product.per)) return std::nullopt;
  return Unit{base_named(product.powers), product.times, product.per};
}

std::optional<Unit> parse_stored_unit(std::string_view text) {
  skip(text, " [(");
  text = text.substr(0, text.find_last_not_of(" ])") + 1);
  double factor = 1;
  if (text.find_first_of(".0123456789") == 0) {  // Else "nanosecond" would begin with a NaN.
    const char* end = std::from_chars(text.data(), text.data() + text.size(), factor).ptr;
    text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  }
  std::optional<Unit> unit = parse_unit(text);
  if (!unit || !std::isnormal(factor) || factor < 0) return std::nullopt;
  unit->times *= factor;
  return unit;
}

bool is_axis_unit(std::string_view base) { return lists("s m Hz 1/m", base); }

const std::vector<std::string>& common_units() {
  static const std::vector<std::string> symbols{"s",   "ms",  "us",  "ns",  "ps",   "min",  "h",   "m",   "km",
                                                "cm",  "mm",  "um",  "nm",  "in",   "ft",   "Hz",  "kHz", "MHz",
                                                "GHz", "mHz", "1/m", "m/s", "km/s", "m/ns", "rad", "deg", "dB"};
  return symbols;
}

}  // namespace framepipe
