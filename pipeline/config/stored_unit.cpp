#include "pipeline/config/stored_unit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/epoch.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "pipeline/config/node.hpp"

namespace framepipe {
namespace {

/// Also knows what sensors measure, though no axis has those units: "uV", "millivolts", "nanostrain/s".
std::optional<Unit> unit_of_level(const std::string& text) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> quantities{
      {{"V", "volt"}, {"A", "ampere"}, {"Pa", "pascal"}, {"strain", "strain"}}};
  const std::string head = text.substr(0, text.find('/'));
  std::string word = lower_case(head);
  if (word.ends_with('s')) word.pop_back();
  for (const auto& [symbol, name] : quantities) {
    if (!word.ends_with(name) && !head.ends_with(symbol)) continue;
    const std::size_t prefix = word.ends_with(name) ? word.size() - name.size() : head.size() - symbol.size();
    // The table of units knows the prefixes by the second.
    std::optional<Unit> unit = parse_unit(head.substr(0, prefix) + "s");
    if (!unit || unit->base != "s") break;
    unit->base = std::string(symbol) + text.substr(head.size());
    return unit;
  }
  return parse_stored_unit(text);
}

}  // namespace

std::optional<Unit> level_ratio(const std::string& from, const std::string& to) {
  const std::optional<Unit> given = unit_of_level(from);
  const std::optional<Unit> wanted = unit_of_level(to);
  if (!given || !wanted || given->base.empty() || wanted->base.empty()) return Unit{};
  if (given->base != wanted->base) return std::nullopt;
  return Unit{"", given->times * wanted->per, given->per * wanted->times};
}

std::optional<Unit> unit_named(const std::string& text) {
  constexpr std::array no_unit{
      "",       "1",     "-",      "none", "n/a",     "na",       "nan",   "unitless", "dimensionless", "count",
      "counts", "point", "points", "pts",  "channel", "channels", "index", "bins",     "pixels"};
  if (std::ranges::find(no_unit, lower_case(text)) != no_unit.end()) return Unit{};
  return parse_stored_unit(text);
}

std::optional<std::string> instant_in(const StoredValue& value) {
  constexpr std::string_view since = " since ";
  const std::size_t place = value.unit.find(since);
  if (place == std::string::npos) return std::nullopt;
  const std::optional<Unit> tick = parse_stored_unit(value.unit.substr(0, place));
  const std::optional<long double> epoch = parse_epoch(value.unit.substr(place + since.size()));
  if (tick && tick->base == "s" && epoch && std::abs(*epoch) < 9e18L) {
    // Nanoseconds since 1970 exceed a double's digits.
    const bool exact = value.integer && *epoch == 0 && tick->from_base(1) == 1e9;
    const auto instant =
        exact ? value.integer : add_seconds(std::llround(*epoch), tick->to_base(value.numbers.front()));
    if (instant) return format_time(*instant);
  }
  throw UsageError(fmt::format("is counted in {}, which gives no instant; add a key such as 'unit: s since 2020-01-01'",
                               in_quotes(value.unit)));
}

}  // namespace framepipe
