// DASDAE version 1, DASCore's own format: one group per patch, with an array for each coordinate.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "io/formats/format.hpp"
#include "io/formats/pickle.hpp"
#include "io/formats/write_back.hpp"
#include "io/hdf5/types.hpp"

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

/// Versions differ in where they keep it.
std::string unit_of(const Node& patch, const std::string& name) {
  for (const std::string& unit : {coordinate_of(patch, name).text("units"), patch.text("_attrs_" + name + "_units"),
                                  pickled_texts(patch.text("_attrs_coords"), "units")[name]}) {
    if (!claims::is_placeholder(unit)) return unit.starts_with("1 ") ? unit.substr(2) : unit;
  }
  return name == "time" ? "s" : name == "distance" ? "m" : "";
}

void describe_coordinate(const Node& patch, const std::string& name, Role role, Description& found) {
  const Node coordinate = coordinate_of(patch, name);
  const bool is_time = is_instants(coordinate) || is_durations(coordinate);
  const Series values = series(coordinate).in(is_time ? "ns" : unit_of(patch, name));
  found.set_coordinates(role, is_instants(coordinate) ? values.since(0) : values);
  // One point tells no step.
  if (const auto step = coordinate.number("step"); step && values.size == 1) {
    found.set_step(role, {values.unit.to_base(*step), origin_of(coordinate, "step"), values.unit.base});
  }
}

void describe(const Node& /*root*/, const Node& samples, Description& found) {
  const Node patch = samples.parent();
  claim_gauge_length(fact(patch, "_attrs_gauge_length").in(patch.text("_attrs_gauge_length_units")), found);
  claim_quantity(patch.text("_attrs_data_type"), origin_of(patch, "_attrs_data_type"), found);
  const std::vector<std::string> names = words_of(patch.texts("_dims"));
  found.set_named_axes(names, origin_of(patch, "_dims"));
  const std::vector<StoredRole> roles = found.axes.empty() ? default_axes(names.size()) : found.axes;
  if (names.size() != roles.size()) return;
  found.set_axes(roles);
  for (std::size_t d = 0; d < names.size(); ++d) {
    const Node coordinate = coordinate_of(patch, names[d]);
    if (roles[d] == StoredRole::complex) continue;
    found.set_length(static_cast<Role>(roles[d]), {series(coordinate).size, "the length of " + coordinate.path()});
  }
  for (const Role role : all_roles) {
    const auto place = std::ranges::find(roles, stored_role(role));
    if (place != roles.end() && found.only_dimension(role)) {
      describe_coordinate(patch, names.begin()[place - roles.begin()], role, found);
    }
  }
  found.set_unit(patch, "_attrs_data_units");
}

/// Gives the nanoseconds that a coordinate of instants or durations stores for a point of the result.
std::function<std::int64_t(Index)> nanoseconds_of(const WriteBack& file, const Node& coordinate, Role role) {
  if (role == Role::sample && is_instants(coordinate)) return [&file](Index i) { return file.instant(i); };
  return [&axis = file.after().axes[role]](Index i) { return std::llround(axis.coordinate(i) * 1e9); };
}

std::string pickled_time(const char* kind, std::int64_t nanoseconds) {
  return fmt::format("cnumpy\n{}\n(I{}\nVns\ntR", kind, nanoseconds);
}

/// Sets one entry of the summary that DASCore indexes files by, in the text protocol of a pickle.
template <class T>
std::string pickled_summary(const Node& coordinate, Index size, const std::function<T(Index)>& value,
                            std::optional<double> step, const std::string& unit) {
  std::pair extremes{value(0), value(0)};
  for (Index i = 1; i < size; ++i) extremes = {std::min(extremes.first, value(i)), std::max(extremes.second, value(i))};
  const char* dtype = is_instants(coordinate) ? "datetime64" : is_durations(coordinate) ? "timedelta64" : "float64";
  const auto pickled = [](const char* kind, T number) {
    if constexpr (std::is_integral_v<T>)
      return pickled_time(kind, number);
    else
      return fmt::format("F{}\n", number);
  };
  const T stored_step = static_cast<T>(std::is_integral_v<T> ? std::round(step.value_or(0) * 1e9) : step.value_or(0));
  return fmt::format("V{}\n(dVdtype\nV{}\nsVmin\n{}sVmax\n{}sVstep\n{}sVunits\n{}ss",
                     printable(coordinate.name().substr(coordinate_prefix.size())), dtype,
                     pickled(dtype, extremes.first), pickled(dtype, extremes.second),
                     step ? pickled("timedelta64", stored_step) : "N", unit.empty() ? "N" : "V" + unit + "\n");
}

/// Early versions repeat the summary in attributes of their own. DASCore works out those that are absent.
void remove_loose_summary(WriteBack& file, const Node& patch, const std::string& name) {
  for (const std::string& key : {name + "_min", name + "_max", name + "_step", "d_" + name}) {
    file.remove_attribute(patch, "_attrs_" + key);
  }
}

/// A further coordinate, such as latitude, follows its dimension. Returns its entry of the summary.
std::string write_follower(WriteBack& file, const Node& coordinate, const std::string& name, Role role) {
  const Node patch = coordinate.parent();
  if (words_of(patch.texts("_cdims_" + name)).size() > 1 || !file.picks_points(role)) {
    file.refuse(fmt::format("its coordinate {} cannot follow the new points along {}", printable(name), name_of(role)));
  }
  file.select_rows(coordinate, role);
  file.remove_attribute(coordinate, "step");
  remove_loose_summary(file, patch, name);
  if (!hdf5::stored_type_of(coordinate)) return "";
  const auto entry = [&]<class T>(const std::vector<T>& old) {
    const auto value = [&](Index i) { return old[static_cast<std::size_t>(std::llround(file.position(role, i)))]; };
    return pickled_summary<T>(coordinate, file.after().axes[role].size, value, std::nullopt, unit_of(patch, name));
  };
  const Index size = file.before().axes[role].size;
  return is_instants(coordinate) || is_durations(coordinate) ? entry(coordinate.points<std::int64_t>(0, size))
                                                             : entry(coordinate.points<double>(0, size));
}

/// Returns the new entries of the summary.
std::string write_dimension(WriteBack& file, const Node& patch, const std::string& name, Role role) {
  const Node coordinate = coordinate_of(patch, name);
  const Axis& axis = file.after().axes[role];
  const std::optional<double> step = axis.breaks.empty() ? axis.step : std::nullopt;
  const bool time = is_instants(coordinate) || is_durations(coordinate);
  const auto write = [&]<class T>(const std::function<T(Index)>& value) {
    file.replace_series(coordinate, axis.size, value);
    return pickled_summary(coordinate, axis.size, value, step, axis.unit);
  };
  std::string summary = time ? write(nanoseconds_of(file, coordinate, role))
                             : write(std::function([&axis](Index i) { return axis.coordinate(i); }));
  if (step) file.update_number(coordinate, "step", time ? std::round(*step * 1e9) : *step);
  if (!step) file.remove_attribute(coordinate, "step");
  if (!time) file.update_text(coordinate, "units", axis.unit);
  if (!time) file.update_text(patch, "_attrs_" + name + "_units", axis.unit);
  remove_loose_summary(file, patch, name);
  if (file.only_shifted(role)) return summary;
  for (const Node& other : patch.children(std::string(coordinate_prefix))) {
    const std::string other_name = other.name().substr(coordinate_prefix.size());
    const std::vector<std::string> spans = words_of(patch.texts("_cdims_" + other_name));
    if (other_name == name || std::find(spans.begin(), spans.end(), name) == spans.end()) continue;
    summary += write_follower(file, other, other_name, role);
  }
  return summary;
}

void write_axes(WriteBack& file) {
  const Node patch = file.samples().parent();
  const std::vector<std::string> names = words_of(patch.texts("_dims"));
  if (names.size() != file.axes().size() || names.size() > 3) file.refuse("its dimensions do not match the roles");
  if (file.root()["metadata/index"]) file.refuse("its index of patches cannot follow the change");
  // A pickle ends in a full stop. Entries that are put before it replace earlier ones of the same name.
  std::string summary = patch.text("_attrs_coords");
  summary = summary.starts_with("(d") && summary.ends_with('.') ? summary.substr(0, summary.size() - 1) : "(d";
  for (std::size_t d = 0; d < names.size(); ++d) {
    const auto role = static_cast<Role>(file.axes()[d]);
    if (file.changed(role) && coordinate_of(patch, names[d])) summary += write_dimension(file, patch, names[d], role);
  }
  file.update_text(patch, "_attrs_coords", summary + ".");
}

void write_quantity(WriteBack& file) {
  const Node patch = file.samples().parent();
  if (file.after().unit.empty()) file.remove_attribute(patch, "_attrs_data_units");
  if (!file.after().same_quantity) file.remove_attribute(patch, "_attrs_data_type");
}

}  // namespace

extern const Format dasdae{"dasdae", find, describe, nullptr, write_axes, write_quantity};

}  // namespace framepipe::formats
