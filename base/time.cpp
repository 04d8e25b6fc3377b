#include "base/time.hpp"

#include <date/julian.h>
#include <fmt/chrono.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <cmath>
#include <span>
#include <sstream>

#include "base/epoch.hpp"
#include "base/text.hpp"

namespace framepipe {
namespace {

using namespace std::chrono_literals;
using Fields = date::fields<std::chrono::nanoseconds>;

constexpr std::int64_t billion = 1'000'000'000;

/// The library takes one digit for two, and so "2024011" for a date, unless a form has a least `width`.
struct Form {
  const char* format;
  std::streamoff width = 0;
};

struct Dialect {
  std::span<const Form> dates;
  std::span<const Form> clocks;
  std::span<const Form> zones;
  bool needs_sign;  ///< Before a zone.
};

constexpr Form iso_dates[]{{"%Y-%m-%d", 10}, {"%Y%m%d", 8}};
constexpr Form iso_clocks[]{{"%H:%M:%S", 8}, {"%H%M%S", 6}, {"%H:%M", 5}, {"%H%M", 4}};
constexpr Form iso_zones[]{{"%H:%M", 5}, {"%H%M", 4}, {"%H", 2}};
constexpr Dialect iso{iso_dates, iso_clocks, iso_zones, true};

// CF lets leading zeros, later parts and the zone's sign be left out.
constexpr Form cf_dates[]{{"%Y-%m-%d"}, {"%Y%m%d", 8}, {"%Y-%m"}, {"%Y"}};
constexpr Form cf_clocks[]{{"%H:%M:%S"}, {"%H%M%S", 6}, {"%H:%M"}, {"%H%M", 4}, {"%H"}};
constexpr Form cf_zones[]{{"%H:%M"}, {"%H%M", 4}, {"%1H%M", 3}, {"%H"}};
constexpr Dialect cf{cf_dates, cf_clocks, cf_zones, false};

/// The library casts the seconds to nanoseconds before it checks them, which is undefined for no digit or a dozen.
std::optional<int> digits_of_seconds(std::string_view text, std::string_view format) {
  if (!format.ends_with("%S")) return std::nullopt;
  std::istringstream stream{std::string(text)};
  Fields fields;
  date::from_stream(stream, std::string(format.substr(0, format.size() - 2)).c_str(), fields);
  int digits = 0;
  while (std::isdigit(stream.get()) != 0) ++digits;
  return digits;
}

/// Takes the first form that fits off the front of `text`.
std::optional<Fields> take(std::string_view& text, std::span<const Form> forms) {
  for (const Form& form : forms) {
    const std::optional<int> digits = digits_of_seconds(text, form.format);
    if (digits == 0) continue;
    if (digits > 2) break;
    std::istringstream stream{std::string(text)};
    stream.imbue(std::locale::classic());
    Fields fields;
    fields.has_tod = true;
    const bool fits = !date::from_stream(stream, form.format, fields).fail();
    const std::streamoff width = stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    if (!fits || width < form.width) continue;
    if (fields.tod.hours() >= 24h || fields.tod.minutes() >= 60min || fields.tod.seconds() > 60s) break;
    const std::string_view format = form.format;
    if (format == "%Y") fields.ymd = fields.ymd.year() / 1 / 1;
    if (format == "%Y-%m") fields.ymd = fields.ymd.year() / fields.ymd.month() / 1;
    text.remove_prefix(static_cast<std::size_t>(width));
    return fields;
  }
  return std::nullopt;
}

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

/// A date in a calendar that is yet to be named.
struct WrittenTime {
  date::year_month_day day;
  std::chrono::nanoseconds after_midnight{};  ///< In UTC.
};

std::optional<WrittenTime> read_time(std::string_view written, const Dialect& dialect) {
  std::string plain = lower_case(written);
  std::ranges::replace(plain, ',', '.');
  std::string_view text = plain;
  const std::optional<Fields> day = take(text, dialect.dates);
  if (!day) return std::nullopt;
  WrittenTime time{day->ymd};
  if (text.find_first_of("t ") == 0) {
    skip(text, "t ");
    const std::size_t fraction = text.find('.');
    const std::size_t before = text.size();
    if (const auto clock = take(text, dialect.clocks)) time.after_midnight = clock->tod.to_duration();
    if (fraction < before - text.size()) skip(text, "0123456789");  // Those beyond the nanosecond.
  }
  skip(text, " z");
  if (text.starts_with("utc") || text.starts_with("gmt")) text.remove_prefix(3);
  skip(text, " ");
  const bool west = text.starts_with('-');
  const bool has_sign = west || text.starts_with('+');
  if (has_sign || (!dialect.needs_sign && !text.empty())) {
    text.remove_prefix(has_sign ? 1 : 0);
    const std::optional<Fields> zone = take(text, dialect.zones);
    if (!zone) return std::nullopt;
    time.after_midnight += (west ? 1 : -1) * zone->tod.to_duration();
  }
  return text.empty() ? std::optional(time) : std::nullopt;
}

std::int64_t seconds_to(date::sys_days day) { return date::sys_seconds(day).time_since_epoch().count(); }

std::optional<std::int64_t> checked_sum(std::int64_t seconds, std::int64_t nanoseconds) {
  __extension__ using Wide = __int128;
  const Wide sum = Wide{seconds} * billion + nanoseconds;
  if (sum < INT64_MIN || sum > INT64_MAX) return std::nullopt;
  return static_cast<std::int64_t>(sum);
}

}  // namespace

std::optional<std::int64_t> parse_time(std::string_view text) {
  const std::optional<WrittenTime> time = read_time(text, iso);
  if (!time || !time->day.ok()) return std::nullopt;
  return checked_sum(seconds_to(time->day), time->after_midnight.count());
}

std::optional<long double> parse_epoch(std::string_view text, std::string_view calendar) {
  const bool mixed = calendar.empty() || calendar == "standard" || calendar == "gregorian";
  const bool gregorian = mixed || calendar == "proleptic_gregorian" || calendar == "utc" || calendar == "tai";
  skip(text, " ");
  const std::optional<WrittenTime> time = read_time(text, cf);
  if (!time || (!gregorian && calendar != "julian")) return std::nullopt;
  const date::year_month_day& day = time->day;
  const julian::year_month_day old_style{julian::year(int{day.year()}), julian::month(unsigned{day.month()}),
                                         julian::day(unsigned{day.day()})};
  const bool is_julian = !gregorian || (mixed && day < date::year(1582) / 10 / 15);
  if (!(is_julian ? old_style.ok() : day.ok())) return std::nullopt;
  const std::int64_t seconds = seconds_to(is_julian ? date::sys_days(old_style) : date::sys_days(day));
  return static_cast<long double>(seconds) * billion + static_cast<long double>(time->after_midnight.count());
}

std::string format_time(std::int64_t nanoseconds) {
  const std::int64_t fraction = nanoseconds % billion;
  const std::time_t seconds = nanoseconds / billion - (fraction < 0 ? 1 : 0);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:09}Z", fmt::gmtime(seconds), (fraction + billion) % billion);
}

std::optional<std::int64_t> add_seconds(std::int64_t nanoseconds, double seconds) {
  if (!std::isfinite(seconds) || std::abs(seconds) > 2e10) return std::nullopt;
  const double whole = std::floor(seconds);
  return checked_sum(static_cast<std::int64_t>(whole) + nanoseconds / billion,
                     nanoseconds % billion + std::llround((seconds - whole) * 1e9));
}

}  // namespace framepipe
