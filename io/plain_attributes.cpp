#include "io/plain_attributes.hpp"

#include <cmath>

#include "base/time.hpp"
#include "io/array/layout.hpp"

namespace framepipe {
namespace {

/// An axis about which nothing is known is numbered only up to this length.
constexpr Index most_numbered_points = Index{1} << 20;

void add_axis(std::vector<Attribute>& all, Role role, const Axis& axis) {
  const std::string name = name_of(role);
  const double start = axis.coordinates.empty() ? axis.start : axis.coordinates[0];
  if (axis.step || !axis.coordinates.empty() || start != 0) all.push_back({name + "_start", start});
  if (axis.step) all.push_back({name + "_step", *axis.step});
  if (!axis.unit.empty()) all.push_back({name + "_unit", axis.unit});
  if (role == Role::sample && axis.step && axis.unit == "s") all.push_back({"sample_rate", 1 / std::abs(*axis.step)});
}

}  // namespace

std::vector<Attribute> plain_attributes(const Signal& signal, const Encoding& encoding) {
  std::vector<Attribute> all{{"axes", axes_text(ArrayLayout(signal.dimensions).axes)}};
  for (const Role role : all_roles) add_axis(all, role, signal.axes[role]);
  if (signal.start_time) all.push_back({"start_time", format_time(*signal.start_time)});
  if (!signal.unit.empty()) all.push_back({"unit", signal.unit});
  if (is_integer(encoding.scalar) || encoding.scale != 1) all.push_back({"scale_factor", encoding.scale});
  if (signal.clock_tolerance) all.push_back({"tolerance", *signal.clock_tolerance});
  if (signal.carrier) all.push_back({"carrier", *signal.carrier});
  if (signal.frame_centre) all.push_back({"frame_centre", *signal.frame_centre});
  if (signal.lagged) all.push_back({"sample_name", "lag"});
  if (signal.stacked > 0) all.push_back({"stacked", static_cast<double>(signal.stacked)});
  std::string names;
  for (const auto& [name, values] : signal.geometry) {
    names += (names.empty() ? "" : ",") + name;
    all.push_back({"geometry_" + name, values});
  }
  if (!names.empty()) all.push_back({"geometry", names});
  return all;
}

bool has_coordinates(const Axis& axis) {
  return axis.step || !axis.coordinates.empty() || axis.size <= most_numbered_points;
}

Index coordinate_bytes(const Signal& signal) {
  Index bytes = 0;
  for (const Role role : all_roles) bytes += has_coordinates(signal.axes[role]) ? 8 * signal.axes[role].size : 0;
  return bytes;
}

}  // namespace framepipe
