// Coordinate variables: units, epochs, calendars and tie points.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>

#include "base/leap_seconds.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "io/formats/cf.hpp"

namespace framepipe::formats::cf {
namespace {

using claims::Instant;

constexpr std::string_view since = " since ";
constexpr Instant second = 1e9L;

bool take(std::string_view& text, std::string_view any_of) {
  const bool found = !text.empty() && any_of.find(text[0]) != std::string_view::npos;
  text.remove_prefix(found ? 1 : 0);
  return found;
}

bool take_number(std::string_view& text, unsigned& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return error == std::errc();
}

/// How far "6:30:0.5 -2:00" is from midnight UTC. CF, unlike ISO 8601, lets digits and the zone's sign be left out.
std::optional<std::int64_t> parse_clock(std::string_view text) {
  std::array<unsigned, 3> clock{};
  take(text, "Tt ");
  while (take(text, " ")) continue;
  for (std::size_t i = 0; i < clock.size() && (i == 0 || take(text, ":")); ++i) take_number(text, clock[i]);
  const std::string_view fraction = text.substr(0, text.starts_with('.') ? text.find_first_not_of(".0123456789") : 0);
  text.remove_prefix(fraction.size());
  while (take(text, " Zz")) continue;
  if (const std::string name = lower_case(text.substr(0, 3)); name == "utc" || name == "gmt") text.remove_prefix(3);
  while (take(text, " ")) continue;
  const char sign = text.starts_with('-') ? '-' : '+';
  take(text, "+-");
  unsigned hours = 0;
  unsigned minutes = 0;
  if (take_number(text, hours) && take(text, ":")) take_number(text, minutes);
  if (!text.empty()) return std::nullopt;
  return parse_time(fmt::format("1970-01-01T{:02}:{:02}:{:02}{}{}{:04}", clock[0], clock[1], clock[2],
                                fraction.size() > 1 ? fraction : "", sign,
                                hours >= 100 ? hours : 100 * hours + minutes));
}

/// Nothing for the calendars of climate models, whose dates are no real instants.
std::optional<Instant> parse_epoch(std::string_view text, const std::string& calendar) {
  std::array<unsigned, 3> date{0, 1, 1};
  while (take(text, " ")) continue;
  const bool mixed = calendar.empty() || calendar == "standard" || calendar == "gregorian";
  const bool gregorian = mixed || calendar == "proleptic_gregorian" || calendar == "utc" || calendar == "tai";
  if (!gregorian && calendar != "julian") return std::nullopt;
  if (const auto iso = parse_time(text); iso && gregorian) return *iso;
  for (std::size_t i = 0; i < date.size() && (i == 0 || take(text, "-")); ++i) {
    if (!take_number(text, date[i])) return std::nullopt;
  }
  const auto [year, month, day] = date;
  const std::optional<std::int64_t> clock = parse_clock(text);
  if (!clock || year > 9999 || month < 1 || month > 12 || day < 1 || day > 31) return std::nullopt;
  const bool julian = !gregorian || (mixed && date < std::array{1582U, 10U, 15U});
  const std::chrono::sys_days first{std::chrono::year(static_cast<int>(year)) / static_cast<int>(month) / 1};
  // The Julian calendar has the leap days that the Gregorian leaves out. They agree in the third century.
  const int century = (static_cast<int>(year) - (month <= 2 ? 1 : 0)) / 100;
  const auto days = first.time_since_epoch().count() + day - 1 + (julian ? century - century / 4 - 2 : 0);
  return static_cast<Instant>(days) * 86400 * second + static_cast<Instant>(*clock);
}

/// The calendars "tai" and "utc" count leap seconds, which a start time leaves out.
double leap_seconds_counted(const Series& times, const std::string& calendar) {
  if (calendar != "tai" && calendar != "utc") return 0;
  const auto epoch = static_cast<double>(times.epoch.value_or(0) / second);
  const double first = epoch + times.coordinate(0);
  if (calendar == "tai") return leap_seconds(first);
  return leap_seconds(epoch) == 0 ? 0 : leap_seconds(first) - leap_seconds(epoch);
}

/// "time_ms" and "Time [ms]" give "time" and "ms".
std::pair<std::string, std::string> split_unit(const std::string& name) {
  const std::size_t bracket = name.find_first_of("[(");
  const std::size_t cut = bracket != std::string::npos ? bracket : name.rfind('_');
  if (cut == std::string::npos || cut == 0) return {name, ""};
  const std::string unit = name.substr(name[cut] == '_' ? cut + 1 : cut);
  if (parse_stored_unit(unit).value_or(Unit{}).base != "s") return {name, ""};
  return {name.substr(0, name.find_last_not_of(" _", cut - 1) + 1), unit};
}

/// A count that falls in these decades can hardly be anything but a date. Milliseconds could be a clock's nanoseconds.
std::optional<Series> as_dates(const Series& bare) {
  for (const char* unit : {"s", "us", "ns"}) {
    const Series dates = bare.in(unit).since(0);
    const double seconds = dates.coordinate(bare.size / 2);
    if (seconds > 9e8 && seconds < 2.3e9 && (bare.rounding > 0 || dates.unit.per > 1)) return dates;
  }
  return std::nullopt;
}

/// The variables with the places and the values of a dimension's tie points.
std::pair<Node, Node> tie_points(const Node& samples, const std::string& dimension) {
  const Node group = samples.parent();
  Node values;
  for (const std::string& word : words_of(samples.texts("coordinate_interpolation"))) {
    if (word.ends_with(':')) {
      values = word == dimension + ":" ? Node() : group[word.substr(0, word.size() - 1)];
      continue;
    }
    const std::vector<std::string> mapping = names_in(group[word], "tie_point_mapping");
    const std::string method = group[word].text("interpolation_name");
    if (values && mapping.size() > 1 && mapping[0] == dimension && method == "linear")
      return {group[mapping[1]], values};
  }
  // Xdas's versions differ in their mappings, but not in these names.
  return {group[dimension + "_indices"], group[dimension + "_values"]};
}

}  // namespace

std::vector<std::string> names_in(const Node& variable, const std::string& attribute) {
  std::vector<std::string> names = words_of(variable.texts(attribute));
  for (std::string& name : names) name.erase(name.find_last_not_of(':') + 1);
  std::erase(names, "");
  return names;
}

bool holds_values(const Node& scale) { return !scale.text("NAME").starts_with("This is a netCDF dimension but not"); }

bool states_time(const Node& variable) {
  return variable.text("axis") == "T" || variable.text("standard_name") == "time" ||
         lower_case(variable.text("units")).find(since) != std::string::npos;
}

bool names_stamps(const std::string& name) {
  std::string word = lower_case(split_unit(name).first);
  std::erase_if(word, [](char c) { return c == '_' || c == ' '; });
  if (word.size() > 2 && word.ends_with('s')) word.pop_back();
  constexpr std::array words{"t",        "time",    "timestamp", "stamp",    "timeaxis",  "timevector", "timearray",
                             "datetime", "gpstime", "utctime",   "unixtime", "posixtime", "sampletime", "rawdatatime"};
  return std::ranges::find(words, word) != words.end();
}

Series coordinates_in(const Node& variable, Description& found) {
  std::vector<double> markers = variable.numbers("missing_value");
  if (const auto fill = variable.number("_FillValue")) markers.push_back(*fill);
  if (const auto fill = default_fill(variable); fill > 1e30) markers.push_back(*fill);
  Series list = series(variable, markers).times(variable.number("scale_factor").value_or(1));
  list.offset = variable.number("add_offset").value_or(0);
  const std::string units = unit_beside(variable);
  const std::size_t split = lower_case(units).find(since);
  const Series known = list.in(units.substr(0, split));
  if (split == std::string::npos || list.size == 0) return known;
  if (known.unit.base != "s") return list.in(units);

  const std::string calendar = lower_case(variable.text("calendar"));
  const std::optional<Instant> epoch = parse_epoch(std::string_view(units).substr(split + since.size()), calendar);
  if (!epoch) {
    found.claims.set_aside({"start_time", printable(units + " " + calendar), "", origin_of(variable, "units")});
    found.notes.push_back(fmt::format("{} counts from no instant in UTC, so there is no start time", variable.path()));
    return known;
  }
  Series times = known.since(*epoch);
  times.keeps_epoch = true;
  return times.since(*epoch - leap_seconds_counted(times, calendar) * second);
}

Series times_in(const Node& variable, const std::string& bare_time, Description& found) {
  Series times = coordinates_in(variable, found);
  if (times.size == 0 || !times.unit.base.empty()) return times;
  if (const std::string unit = split_unit(variable.name()).second; !unit.empty()) return times.in(unit);
  if (!bare_time.empty()) return times.in(bare_time);
  if (std::optional<Series> dates = as_dates(times)) return *dates;
  times.unscaled = true;
  return times;
}

Series interpolated(const Node& samples, const std::string& dimension, Index size, Description& found) {
  if (dimension.empty() || !samples.has_attribute("coordinate_interpolation")) return {};
  const auto [places, values] = tie_points(samples, dimension);
  const std::vector<double> indices = places.numbers();
  Series line = coordinates_in(values, found);
  if (line.size == 0) return {};
  if (line.size != std::ssize(indices) || indices.front() != 0 || indices.back() != static_cast<double>(size - 1) ||
      std::ranges::adjacent_find(indices, std::not_fn(std::less())) != indices.end()) {
    found.notes.push_back(fmt::format("{} is ignored, since its tie points do not span {} points", line.origin, size));
    return {};
  }
  line.read = [indices, ties = line.read(0, line.size, 1)](Index first, Index count, Index stride) {
    std::vector<double> numbers;
    for (Index i = 0; i < count; ++i) {
      const auto place = static_cast<double>(first + i * stride);
      const auto k = static_cast<std::size_t>(std::ranges::lower_bound(indices, place) - indices.begin());
      numbers.push_back(indices[k] == place ? ties[k]
                                            : std::lerp(ties[k - 1], ties[k],
                                                        (place - indices[k - 1]) / (indices[k] - indices[k - 1])));
    }
    return numbers;
  };
  line.size = size;
  return line;
}

}  // namespace framepipe::formats::cf
