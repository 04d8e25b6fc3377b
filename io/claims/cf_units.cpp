#include "io/claims/cf_units.hpp"

#include "base/epoch.hpp"
#include "base/leap_seconds.hpp"
#include "base/text.hpp"

namespace framepipe::claims {
namespace {

constexpr std::string_view since = " since ";
constexpr Instant second = 1e9L;

/// The calendars "tai" and "utc" count leap seconds, which a start time leaves out.
double leap_seconds_counted(const Series& times, const std::string& calendar) {
  if (calendar != "tai" && calendar != "utc") return 0;
  const auto epoch = static_cast<double>(times.epoch.value_or(0) / second);
  const double first = epoch + times.coordinate(0);
  if (calendar == "tai") return leap_seconds(first);
  return leap_seconds(epoch) == 0 ? 0 : leap_seconds(first) - leap_seconds(epoch);
}

}  // namespace

Series in_cf_units(const Series& list, const std::string& units, const std::string& calendar, Description& found) {
  const std::size_t split = lower_case(units).find(since);
  Series known = list.in(units.substr(0, split));
  if (split == std::string::npos || list.size == 0) return known;
  if (known.unit.base != "s") return list.in(units);

  const std::string name = lower_case(calendar);
  const std::optional<Instant> epoch = parse_epoch(std::string_view(units).substr(split + since.size()), name);
  if (!epoch) {
    found.claims.set_aside({"start_time", printable(units + " " + name), "", list.origin + "@units"});
    found.notes.push_back(list.origin + " counts from no instant in UTC, so there is no start time");
    return known;
  }
  Series times = known.since(*epoch);
  times.keeps_epoch = true;
  return times.since(*epoch - leap_seconds_counted(times, name) * second);
}

}  // namespace framepipe::claims
