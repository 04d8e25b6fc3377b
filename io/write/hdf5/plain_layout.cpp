// `layout: plain`: /data with its description as attributes, and a dimension scale for each dimension.
#include <fmt/format.h>

#include "io/hdf5/create.hpp"
#include "io/hdf5/types.hpp"
#include "io/plain_attributes.hpp"
#include "io/write/hdf5/file_layout.hpp"

namespace framepipe {
namespace {

using hdf5::Node;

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

  Index other_bytes() const override { return coordinate_bytes(signal_); }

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
    for (const auto& [name, value] : plain_attributes(signal_, encoding_)) {
      if (const auto* number = std::get_if<double>(&value)) hdf5::set_number(data, name, *number);
      if (const auto* text = std::get_if<std::string>(&value)) hdf5::set_text(data, name, *text);
      if (const auto* numbers = std::get_if<std::vector<double>>(&value)) hdf5::set_numbers(data, name, *numbers);
    }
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
