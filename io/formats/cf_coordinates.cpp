// Coordinate variables: units, epochs, calendars and tie points.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "base/text.hpp"
#include "base/time.hpp"
#include "io/claims/cf_units.hpp"
#include "io/formats/cf.hpp"
#include "io/hdf5/types.hpp"

namespace framepipe::formats::cf {
namespace {

using claims::Instant;

constexpr std::string_view since = " since ";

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

/// A list of ISO 8601 texts. They are parsed as they are read, since a long list is only probed.
Series written_dates(const Node& variable) {
  const auto texts = std::make_shared<const std::vector<std::string>>(variable.texts());
  const std::optional<std::int64_t> middle = texts->empty() ? std::nullopt : parse_time((*texts)[texts->size() / 2]);
  if (!middle) return {};
  const auto read = [texts, base = *middle](Index first, Index count, Index stride) {
    std::vector<double> numbers;
    for (Index i = 0; i < count; ++i) {
      const std::optional<std::int64_t> instant = parse_time(texts->begin()[first + i * stride]);
      numbers.push_back(instant ? static_cast<double>(static_cast<Instant>(*instant) - base) : NAN);
    }
    return numbers;
  };
  return Series{variable.path(), std::ssize(*texts), read, *middle}.in("ns").since(0);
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
  if (const auto fill = default_fill(variable); fill && std::abs(*fill) > 2e9) markers.push_back(*fill);
  Series list = series(variable, markers).times(variable.number("scale_factor").value_or(1));
  list.offset = variable.number("add_offset").value_or(0);
  return claims::in_cf_units(list, unit_beside(variable), variable.text("calendar"), found);
}

Series times_in(const Node& variable, const std::string& bare_time, Description& found) {
  if (variable.dims().size() == 1 && !hdf5::stored_type_of(variable)) return written_dates(variable);
  Series times = coordinates_in(variable, found);
  if (times.size == 0 || !times.unit.base.empty()) return times;
  if (const std::string unit = split_unit(variable.name()).second; !unit.empty()) return times.in(unit);
  if (std::optional<Series> dates = as_dates(times)) return *dates;
  if (!bare_time.empty()) return times.in(bare_time);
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
