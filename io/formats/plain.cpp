// framepipe's own output, as io/write/hdf5/plain_layout.cpp writes it.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/array/layout.hpp"
#include "io/formats/cf.hpp"

namespace framepipe::formats {
namespace {

std::vector<std::string> find(const Node& root) {
  const std::optional<double> version = root.number("framepipe_format");
  if (version > 1) {
    root.fail(fmt::format("is in framepipe's format {}, which this version cannot read. Update framepipe.", *version));
  }
  return version ? dataset_paths({root["data"]}) : std::vector<std::string>();
}

bool is_in_place(double coordinate, const Axis& axis, Index point, double steps) {
  const double allowed = steps * std::abs(axis.step.value_or(1)) + 0x1p-49 * std::abs(coordinate);
  return std::abs(coordinate - axis.coordinate(point)) <= allowed;
}

/// The scale is exact, so each point that is not where the step puts it follows a break.
void find_breaks(const Node& scale, double count, Axis& axis) {
  constexpr Index piece = Index{1} << 16;
  const auto wanting = [&] { return static_cast<double>(axis.breaks.size()) < count; };
  for (Index first = 1; first < axis.size && wanting(); first += piece) {
    check_interrupt();
    Index point = first;
    for (const double coordinate : scale.points<double>(first, std::min(piece, axis.size - first))) {
      if (wanting() && !is_in_place(coordinate, axis, point, 1e-6)) axis.breaks.push_back({point, coordinate});
      ++point;
    }
  }
}

void describe_axis(const Node& root, const Node& samples, Role role, Description& found) {
  const std::string name = name_of(role);
  Axis axis{found.size(role), samples.number(name + "_start").value_or(0), samples.number(name + "_step"),
            printable(samples.text(name + "_unit"))};
  const Node scale = root[name];
  const bool has_values = scale.dims() == Dims{axis.size} && cf::holds_values(scale);
  if (has_values && scale.has_attribute("uneven")) {
    axis.coordinates = scale.points<double>(0, axis.size);
  } else if (has_values && axis.step) {
    if (role == Role::sample) find_breaks(scale, scale.number("breaks").value_or(0), axis);
    // Another program may have cut or thinned the file, and kept its attributes.
    if (!is_in_place(scale.points<double>(axis.size - 1, 1)[0], axis, axis.size - 1, rounding_only)) {
      found.set_step(role, {axis.step, origin_of(samples, name + "_step"), axis.unit, Standing::supporting});
      return found.set_coordinates(role, series(scale).in(axis.unit));
    }
  }
  found.set_axis(role, std::move(axis), origin_of(samples, name + "_*"));
}

void describe(const Node& root, const Node& samples, Description& found) {
  found.set_axes(parse_axes(samples.text("axes")), origin_of(samples, "axes"));
  for (const Role role : all_roles) describe_axis(root, samples, role, found);
  found.set_start_time(samples, "start_time");
  found.set_tolerance(fact(samples, "tolerance"));
  found.set_unit(samples, "unit");
  found.set_carrier(fact(samples, "carrier"));
  found.signal.frame_centre = samples.number("frame_centre");
  found.signal.lagged = samples.text("sample_name") == "lag";
  found.set_calibration({samples.number("scale_factor").value_or(1)}, {}, origin_of(samples, "scale_factor"));
  for (const std::string& name : words_of(samples.texts("geometry"))) {
    found.set_geometry(name, samples.numbers("geometry_" + name), origin_of(samples, "geometry_" + name));
  }
}

}  // namespace

extern const Format plain{"framepipe", find, describe};

}  // namespace framepipe::formats
