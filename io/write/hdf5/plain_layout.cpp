// `layout: plain`: /data with its description as attributes, and a dimension scale for each dimension.
#include <fmt/format.h>

#include <cmath>

#include "base/time.hpp"
#include "io/hdf5/create.hpp"
#include "io/hdf5/types.hpp"
#include "io/write/hdf5/file_layout.hpp"

namespace framepipe {
namespace {

using hdf5::Node;

/// An axis about which nothing is known is numbered only up to this length.
constexpr Index most_numbered_points = Index{1} << 20;

bool has_coordinates(const Axis& axis) {
  return axis.step || !axis.coordinates.empty() || axis.size <= most_numbered_points;
}

void describe_axis(const Node& data, Role role, const Axis& axis) {
  const std::string name = name_of(role);
  const double start = axis.coordinates.empty() ? axis.start : axis.coordinates[0];
  if (axis.step || !axis.coordinates.empty() || start != 0) hdf5::set_number(data, name + "_start", start);
  if (axis.step) hdf5::set_number(data, name + "_step", *axis.step);
  if (!axis.unit.empty()) hdf5::set_text(data, name + "_unit", axis.unit);
  if (role == Role::sample && axis.step && axis.unit == "s")
    hdf5::set_number(data, "sample_rate", 1 / std::abs(*axis.step));
}

Node write_coordinates(const Destination& destination, const std::string& name, const Axis& axis) {
  const Node& root = destination.container.root();
  write_series(destination, root, name, Scalar::f64, axis.size, [&](Range range, std::byte* memory) {
    auto* coordinates = reinterpret_cast<double*>(memory);
    for (Index i = range.begin; i < range.end; ++i) coordinates[i - range.begin] = axis.coordinate(i);
  });
  Node scale = root[name];
  hdf5::set_fixed_text(scale, "NAME", name);
  if (!axis.unit.empty()) hdf5::set_text(scale, "units", axis.unit);
  if (!axis.coordinates.empty()) hdf5::set_integer(scale, "uneven", 1);
  if (!axis.breaks.empty()) hdf5::set_integer(scale, "breaks", std::ssize(axis.breaks));
  return scale;
}

/// netCDF's way to name a dimension without storing anything.
Node write_bare_dimension(const Node& root, const std::string& name, Index size) {
  Node scale = hdf5::create_dataset(root, name, hdf5::make_type({Scalar::f32}), {size});
  hdf5::set_fixed_text(scale, "NAME", fmt::format("This is a netCDF dimension but not a netCDF variable.{:10}", size));
  return scale;
}

class PlainLayout final : public FileLayout {
 public:
  PlainLayout(const OutputOptions& options, const Signal& signal)
      : encoding_(options.encoding), compression_(options.compression), signal_(signal), layout_(signal.dimensions) {}

  const ArrayLayout& samples() const override { return layout_; }

  Index other_bytes() const override {
    Index bytes = 0;
    for (const Role role : all_roles) bytes += has_coordinates(signal_.axes[role]) ? 8 * signal_.axes[role].size : 0;
    return bytes;
  }

  std::unique_ptr<ArrayWriter> build(const Destination& destination, const Dims& block) const override {
    const Node& root = destination.container.root();
    hdf5::set_integer(root, "framepipe_format", 1);
    const std::vector<Node> scales = write_scales(destination);
    const Type type{encoding_.scalar, signal_.type.complex};
    auto writer = create_array(destination, root, "data",
                               {hdf5::make_type(type), type.bytes(), layout_.dims(), compression_, block});
    const Node data = root["data"];
    describe(data);
    hdf5::attach_scales(data, scales);
    return writer;
  }

 private:
  std::vector<Node> write_scales(const Destination& destination) const {
    const Node& root = destination.container.root();
    std::vector<Node> scales(layout_.axes.size());
    for (const Role role : all_roles) {
      const Axis& axis = signal_.axes[role];
      const std::vector<std::size_t> dimensions = layout_.dimensions_of(stored_role(role));
      if (dimensions.size() == 1 && has_coordinates(axis)) {
        scales[dimensions[0]] = write_coordinates(destination, name_of(role), axis);
        continue;
      }
      for (std::size_t i = 0; i < dimensions.size(); ++i) {
        const std::string name = dimensions.size() == 1 ? name_of(role) : fmt::format("{}_{}", name_of(role), i);
        scales[dimensions[i]] = write_bare_dimension(root, name, layout_.used[dimensions[i]].size());
      }
      if (!axis.coordinates.empty()) {
        hdf5::set_fixed_text(write_coordinates(destination, name_of(role), axis), "CLASS", "DIMENSION_SCALE");
      }
    }
    return scales;
  }

  void describe(const Node& data) const {
    hdf5::set_text(data, "axes", axes_text(layout_.axes));
    for (const Role role : all_roles) describe_axis(data, role, signal_.axes[role]);
    if (signal_.start_time) hdf5::set_text(data, "start_time", format_time(*signal_.start_time));
    if (!signal_.unit.empty()) hdf5::set_text(data, "unit", signal_.unit);
    if (is_integer(encoding_.scalar) || encoding_.scale != 1) hdf5::set_number(data, "scale_factor", encoding_.scale);
    if (signal_.clock_tolerance) hdf5::set_number(data, "tolerance", *signal_.clock_tolerance);
    if (signal_.carrier) hdf5::set_number(data, "carrier", *signal_.carrier);
    if (signal_.frame_centre) hdf5::set_number(data, "frame_centre", *signal_.frame_centre);
    if (signal_.lagged) hdf5::set_text(data, "sample_name", "lag");
    std::vector<std::string> names;
    for (const auto& [name, values] : signal_.geometry) {
      names.push_back(name);
      hdf5::set_numbers(data, "geometry_" + name, values);
    }
    if (!names.empty()) hdf5::set_text(data, "geometry", fmt::to_string(fmt::join(names, ",")));
  }

  Encoding encoding_;
  Compression compression_;
  Signal signal_;
  ArrayLayout layout_;
};

}  // namespace

std::unique_ptr<FileLayout> plain_layout(const OutputOptions& options, const Signal& signal) {
  return std::make_unique<PlainLayout>(options, signal);
}

}  // namespace framepipe
