// netCDF-4, with the CF conventions for coordinates, packing and missing values.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "base/time.hpp"
#include "io/formats/format.hpp"
#include "io/formats/write_back.hpp"
#include "io/hdf5/types.hpp"

namespace framepipe::formats {
namespace {

constexpr std::string_view since = " since ";
constexpr std::size_t most_variables = 8192;

/// The mark of libraries too old to write _NCProperties.
bool has_numbered_dimensions(const Node& root) {
  if (root.child_names().size() > most_variables) return false;
  const std::vector<Node> nodes = root.children();
  return std::any_of(nodes.begin(), nodes.end(), [](const Node& node) { return node.has_attribute("_Netcdf4Dimid"); });
}

std::vector<std::string> find(const Node& root) {
  if (!root.has_attribute("_NCProperties") && !has_numbered_dimensions(root)) return {};
  std::vector<std::pair<Index, std::string>> variables;
  root.walk([&](const Node& node) {
    if (!hdf5::stored_type_of(node) || node.dims().empty() || node.text("CLASS") == "DIMENSION_SCALE") return;
    variables.emplace_back(product(node.dims()), node.path());
  });
  std::stable_sort(variables.begin(), variables.end(), [](const auto& a, const auto& b) { return a.first > b.first; });
  std::vector<std::string> paths;
  paths.reserve(variables.size());
  for (const auto& variable : variables) paths.push_back(variable.second);
  return paths;
}

std::optional<double> seconds_per(const std::string& unit) {
  constexpr std::array<std::pair<std::string_view, double>, 17> units{{{"ns", 1e-9},
                                                                       {"nanosecond", 1e-9},
                                                                       {"us", 1e-6},
                                                                       {"microsecond", 1e-6},
                                                                       {"ms", 1e-3},
                                                                       {"millisecond", 1e-3},
                                                                       {"msec", 1e-3},
                                                                       {"s", 1},
                                                                       {"sec", 1},
                                                                       {"second", 1},
                                                                       {"min", 60},
                                                                       {"minute", 60},
                                                                       {"h", 3600},
                                                                       {"hr", 3600},
                                                                       {"hour", 3600},
                                                                       {"d", 86400},
                                                                       {"day", 86400}}};
  for (const auto& [name, seconds] : units) {
    if (unit == name || (name.size() > 2 && unit == std::string(name) + "s")) return seconds;
  }
  return std::nullopt;
}

/// CF allows "2000-1-1 0:0:0".
std::optional<std::int64_t> parse_epoch(const std::string& text) {
  const auto digit_at = [&](std::size_t i) { return i < text.size() && text[i] >= '0' && text[i] <= '9'; };
  std::string padded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (i > 0 && digit_at(i) && !digit_at(i - 1) && !digit_at(i + 1) && text[i - 1] != '.') padded += '0';
    padded += text[i];
  }
  return parse_time(padded);
}

void describe_epoch(const Node& scale, const std::string& text, double tick, Description& found) {
  const std::string calendar = lower_case(scale.text("calendar"));
  const std::optional<std::int64_t> epoch = parse_epoch(text);
  if (!epoch || (!calendar.empty() && calendar != "standard" && !calendar.ends_with("gregorian"))) return;
  Axis& axis = found.signal.axes.sample;
  if (std::abs(axis.start) < 1e6) return found.set_start_time(epoch, origin_of(scale, "units"));
  // A far epoch would leave the coordinates too few digits, so they start at 0 instead.
  Description from_1970{.dims = found.dims, .axes = found.axes};
  from_1970.set_instants(scale, tick * 1e9);
  std::int64_t start = 0;
  if (!from_1970.signal.start_time || __builtin_add_overflow(*from_1970.signal.start_time, *epoch, &start)) return;
  axis = from_1970.signal.axes.sample;
  found.set_start_time(start, scale.path());
}

void describe_axis(const Node& scale, Role role, Description& found) {
  if (scale.text("NAME").starts_with("This is a netCDF dimension but not")) return;
  const std::string units = scale.text("units");
  const std::size_t split = units.find(since);
  if (const auto tick = seconds_per(lower_case(units.substr(0, split)))) {
    found.set_coordinates(role, scale, *tick, "s", split == std::string::npos ? rounding_only : clock_jitter);
    if (role == Role::sample && split != std::string::npos)
      describe_epoch(scale, units.substr(split + since.size()), *tick, found);
  } else if (const auto metres = metres_per(units)) {
    found.set_coordinates(role, scale, *metres, "m", rounding_only);
  } else {
    found.set_coordinates(role, scale, 1, units.empty() && scale.name() == "time" ? "s" : units, rounding_only);
  }
}

void describe(const Node& /*root*/, const Node& samples, Description& found) {
  const Scalar stored = hdf5::stored_type_of(samples).value_or(hdf5::StoredType{}).type.scalar;
  if (lower_case(samples.text("_Unsigned")) == "true" && std::string_view(name_of(stored)).starts_with("int")) {
    samples.fail("keeps unsigned numbers in a signed type (_Unsigned). Save it with an unsigned type, or as floats.");
  }
  const std::vector<Node> scales = samples.scales();
  std::vector<std::string> names;
  for (const Node& scale : scales) {
    const bool time = scale.text("axis") == "T" || scale.text("standard_name") == "time" ||
                      scale.text("units").find(since) != std::string::npos;
    names.push_back(time ? "time" : scale.name());
  }
  found.set_named_axes(names, origin_of(samples, "DIMENSION_LIST"));
  for (const Role role : all_roles) {
    const std::optional<std::size_t> dimension = found.only_dimension(role);
    if (dimension && scales.size() == found.dims.size()) describe_axis(scales[*dimension], role, found);
  }
  found.set_unit(samples, "units");
  found.set_calibration({samples.number("scale_factor").value_or(1)}, {samples.number("add_offset").value_or(0)},
                        origin_of(samples, "scale_factor") + ", add_offset");
  for (const char* marker : {"missing_value", "_FillValue"}) {
    if (!samples.number(marker)) continue;
    found.decoding.fill = samples.number(marker);
    found.origins["fill"] = origin_of(samples, marker);
  }
  const std::vector<double> markers = samples.numbers("missing_value");
  const auto is_ignored = [&, fill = found.decoding.fill.value_or(NAN)](double marker) {
    // Files often give one marker in both precisions.
    const bool same = stored == Scalar::f32 ? static_cast<float>(marker) == static_cast<float>(fill) : marker == fill;
    return std::isfinite(marker) && !same;
  };
  if (const auto ignored = std::find_if(markers.begin(), markers.end(), is_ignored); ignored != markers.end()) {
    found.notes.push_back(
        fmt::format("only one value can mark missing ones, so the missing_value {} of {} reads as a number", *ignored,
                    samples.path()));
  }
}

void write_scale(WriteBack& file) {
  const Node& samples = file.samples();
  // These must have the variable's type.
  for (const char* marker : {"_FillValue", "missing_value"}) {
    if (!samples.has_attribute(marker)) continue;
    file.set_like_samples(marker, file.calibrated() ? NAN : samples.number(marker).value_or(NAN));
  }
  for (const char* stale : {"valid_range", "valid_min", "valid_max", "actual_range"})
    file.remove_attribute(samples, stale);
  file.remove_attribute(samples, "_Unsigned");
  if (!file.calibrated()) return;
  for (const char* stale : {"scale_factor", "add_offset"}) file.remove_attribute(samples, stale);
  if (file.scale() != 1) file.set_number(samples, "scale_factor", file.scale());
}

void write_quantity(WriteBack& file) {
  // To CF, an empty unit is that of a pure number.
  if (file.after().unit.empty()) file.remove_attribute(file.samples(), "units");
  if (file.after().same_quantity) return;
  for (const char* name : {"standard_name", "long_name"}) file.remove_attribute(file.samples(), name);
}

}  // namespace

extern const Format netcdf{"netcdf", find, describe, write_scale, nullptr, write_quantity};

}  // namespace framepipe::formats
