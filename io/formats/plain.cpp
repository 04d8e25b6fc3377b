// framepipe's own output, as io/write/plain_layout.cpp writes it.
#include <fmt/core.h>

#include "base/text.hpp"
#include "io/array/layout.hpp"
#include "io/formats/format.hpp"

namespace framepipe::formats {
namespace {

std::vector<std::string> find(const Node& root) {
  const std::optional<double> version = root.number("framepipe_format");
  if (version > 1) {
    root.fail(fmt::format("is in framepipe's format {}, which this version cannot read. Update framepipe.", *version));
  }
  return version ? dataset_paths({root["data"]}) : std::vector<std::string>();
}

void describe_axis(const Node& root, const Node& samples, Role role, Description& found) {
  const std::string name = name_of(role);
  Axis& axis = found.signal.axes[role];
  found.set_start(role, fact(samples, name + "_start"));
  axis.step = samples.number(name + "_step");
  axis.unit = printable(samples.text(name + "_unit"));
  if (axis.step) found.origins[name + "_step"] = origin_of(samples, name + "_step");
  const Node scale = root[name];
  if (scale.has_attribute("uneven") && scale.dims() == Dims{found.size(role)}) {
    axis.coordinates = scale.points<double>(0, found.size(role));
  }
}

void describe(const Node& root, const Node& samples, Description& found) {
  found.set_axes(parse_axes(samples.text("axes")), origin_of(samples, "axes"));
  for (const Role role : all_roles) describe_axis(root, samples, role, found);
  found.set_start_time(samples, "start_time");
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
