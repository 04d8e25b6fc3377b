// DASDAE version 1, DASCore's own format: one group per patch, with an array for each coordinate.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "io/formats/format.hpp"
#include "io/formats/write_back.hpp"

namespace framepipe::formats {
namespace {

constexpr std::string_view coordinate_prefix = "_coord_";

std::vector<std::string> find(const Node& root) {
  if (root.text("__format__") != "DASDAE") return {};
  std::vector<Node> arrays;
  for (const Node& patch : root["waveforms"].children()) arrays.push_back(patch["data"]);
  return dataset_paths(arrays);
}

Node coordinate_of(const Node& patch, const std::string& name) { return patch[std::string(coordinate_prefix) + name]; }
bool is_instants(const Node& coordinate) { return coordinate.number("is_datetime64") > 0; }
bool is_durations(const Node& coordinate) { return coordinate.number("is_timedelta64") > 0; }

/// Older files have units only inside a Python pickle. It is searched for a length, and never run.
std::string unit_of(const Node& patch, const std::string& name) {
  std::string unit = coordinate_of(patch, name).text("units");
  if (unit.starts_with("1 ")) unit.erase(0, 2);
  if (!unit.empty() || (name != "distance" && name != "time")) return unit;
  if (name == "time") return "s";
  const std::string summary = patch.text("_attrs_coords");
  for (const char* length : {"km", "ft", "cm", "mm"}) {
    if (summary.find(fmt::format("V{}\n", length)) != std::string::npos) return length;
  }
  return "m";
}

void describe(const Node& /*root*/, const Node& samples, Description& found) {
  const Node patch = samples.parent();
  const std::vector<std::string> names = words_of(patch.texts("_dims"));
  found.set_named_axes(names, origin_of(patch, "_dims"));
  for (const Role role : all_roles) {
    const std::optional<std::size_t> dimension = found.only_dimension(role);
    if (!dimension || *dimension >= names.size()) continue;
    const Node coordinate = coordinate_of(patch, names[*dimension]);
    if (is_instants(coordinate) && role == Role::sample) {
      found.set_instants(coordinate, 1);
    } else if (is_instants(coordinate) || is_durations(coordinate)) {
      found.set_coordinates(role, coordinate, 1e-9, "s", clock_jitter);
    } else {
      found.set_coordinates(role, coordinate, 1, unit_of(patch, names[*dimension]), rounding_only);
    }
  }
  found.set_unit(patch, "_attrs_data_units");
}

/// Gives the nanoseconds that a coordinate of instants or durations stores for a point of the result.
std::function<std::int64_t(Index)> nanoseconds_of(const WriteBack& file, const Node& coordinate, Role role) {
  if (role == Role::sample && is_instants(coordinate)) return [&file](Index i) { return file.instant(i); };
  return [&axis = file.after().axes[role]](Index i) { return std::llround(axis.coordinate(i) * 1e9); };
}

/// One entry of the summary that DASCore indexes files by, as a pickle in its text protocol.
std::string pickled_summary(const WriteBack& file, const Node& coordinate, const std::string& name, Role role) {
  const Axis& axis = file.after().axes[role];
  Range extremes{0, 0};
  for (Index i = axis.coordinates.empty() ? axis.size - 1 : 0; i < axis.size; ++i) {
    if (axis.coordinate(i) < axis.coordinate(extremes.begin)) extremes.begin = i;
    if (axis.coordinate(i) > axis.coordinate(extremes.end)) extremes.end = i;
  }
  const bool time = is_instants(coordinate) || is_durations(coordinate);
  const char* dtype = is_instants(coordinate) ? "datetime64" : time ? "timedelta64" : "float64";
  const auto numpy = [](const char* kind, std::int64_t ticks) {
    return fmt::format("cnumpy\n{}\n(I{}\nVns\ntR", kind, ticks);
  };
  const auto value = [&](Index point) {
    return time ? numpy(dtype, nanoseconds_of(file, coordinate, role)(point))
                : fmt::format("F{}\n", axis.coordinate(point));
  };
  std::string step = "N";
  if (axis.step) step = time ? numpy("timedelta64", std::llround(*axis.step * 1e9)) : fmt::format("F{}\n", *axis.step);
  return fmt::format("V{}\n(dVdtype\nV{}\nsVmin\n{}sVmax\n{}sVstep\n{}sVunits\n{}ss", printable(name), dtype,
                     value(extremes.begin), value(extremes.end), step,
                     axis.unit.empty() ? "N" : "V" + axis.unit + "\n");
}

void write_dimension(WriteBack& file, const Node& patch, const std::string& name, Role role) {
  const Node coordinate = coordinate_of(patch, name);
  const Axis& axis = file.after().axes[role];
  const bool time = is_instants(coordinate) || is_durations(coordinate);
  if (time) {
    file.replace_series(coordinate, axis.size, nanoseconds_of(file, coordinate, role));
  } else {
    file.replace_series<double>(coordinate, axis.size, [&axis](Index i) { return axis.coordinate(i); });
  }
  if (axis.step) file.update_number(coordinate, "step", time ? std::round(*axis.step * 1e9) : *axis.step);
  if (!axis.step) file.remove_attribute(coordinate, "step");
  // Further coordinates, such as latitude, follow their dimension.
  for (const Node& other : patch.children(std::string(coordinate_prefix))) {
    const std::string other_name = other.name().substr(coordinate_prefix.size());
    const std::vector<std::string> spans = words_of(patch.texts("_cdims_" + other_name));
    if (other_name == name || std::find(spans.begin(), spans.end(), name) == spans.end()) continue;
    if (spans.size() > 1) file.refuse(fmt::format("its coordinate {} has several dimensions", printable(other_name)));
    file.select_rows(other, role);
    file.remove_attribute(other, "step");
  }
}

void write_axes(WriteBack& file) {
  const Node patch = file.samples().parent();
  const std::vector<std::string> names = words_of(patch.texts("_dims"));
  if (names.size() != file.axes().size() || names.size() > 3) file.refuse("its dimensions do not match the roles");
  std::string summary = "(d";
  for (std::size_t d = 0; d < names.size(); ++d) {
    const auto role = static_cast<Role>(file.axes()[d]);
    if (file.changed(role)) write_dimension(file, patch, names[d], role);
    summary += pickled_summary(file, coordinate_of(patch, names[d]), names[d], role);
  }
  file.update_text(patch, "_attrs_coords", summary + ".");
}

}  // namespace

extern const Format dasdae{"dasdae", find, describe, nullptr, write_axes};

}  // namespace framepipe::formats
