#include "pipeline/config/stored_unit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "base/time.hpp"
#include "pipeline/config/node.hpp"

namespace framepipe {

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
  const std::optional<std::int64_t> epoch = parse_time(value.unit.substr(place + since.size()));
  if (tick && tick->base == "s" && epoch) {
    // Nanoseconds since 1970 exceed a double's digits.
    const bool exact = value.integer && *epoch == 0 && tick->from_base(1) == 1e9;
    const auto instant = exact ? value.integer : add_seconds(*epoch, tick->to_base(value.numbers.front()));
    if (instant) return format_time(*instant);
  }
  throw UsageError(fmt::format("is counted in {}, which gives no instant; add a key such as 'unit: s since 2020-01-01'",
                               in_quotes(value.unit)));
}

}  // namespace framepipe
