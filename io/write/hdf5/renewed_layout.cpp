// `layout: source` for one of framepipe's own outputs. The plain layout describes any result, so it is written anew;
// tables and whatever a user added are copied.
#include <algorithm>

#include "io/write/hdf5/file_layout.hpp"
#include "io/write/hdf5/tree_copy.hpp"

namespace framepipe {
namespace {

using hdf5::Node;

/// Whether the plain layout gives /data an attribute of this name, where it applies.
bool describes_samples(const std::string& name) {
  for (const Role role : all_roles) {
    for (const char* ending : {"_start", "_step", "_unit"}) {
      if (name == name_of(role) + std::string(ending)) return true;
    }
  }
  for (const char* own : {"axes", "sample_rate", "start_time", "unit", "scale_factor", "carrier", "geometry",
                          "frame_centre", "sample_name", "stacked", "DIMENSION_LIST"}) {
    if (name == own) return true;
  }
  return name.starts_with("geometry_") || name.starts_with("_Netcdf4");
}

/// A dimension scale such as /sample or /frame_1.
bool is_own_scale(const Node& node) {
  const std::string name = node.name();
  const std::string stem = name.substr(0, name.find_last_not_of("_0123456789") + 1);
  return node.text("CLASS") == "DIMENSION_SCALE" &&
         std::ranges::any_of(all_roles, [&](Role role) { return stem == name_of(role); });
}

class RenewedLayout final : public FileLayout {
 public:
  RenewedLayout(std::unique_ptr<FileLayout> plain, Node root, Index other_bytes)
      : plain_(std::move(plain)), root_(std::move(root)), other_bytes_(other_bytes) {}

  const ArrayLayout& samples() const override { return plain_->samples(); }
  Index other_bytes() const override { return std::max(plain_->other_bytes(), other_bytes_); }
  Node model() const override { return root_; }

  std::unique_ptr<ArrayWriter> build(const Destination& destination, const Dims& block) const override {
    auto writer = plain_->build(destination, block);
    const auto written_already = [](const auto&...) {};
    TreeEdits edits;
    for (const Node& child : root_.children()) {
      const bool is_samples = child.name() == "data";
      if (!is_samples && !is_own_scale(child)) continue;
      edits.replacements.push_back({child, "", written_already, true});
      for (const std::string& name : child.attribute_names()) {
        if (!is_samples || describes_samples(name)) edits.attributes[child.identity()][name] = written_already;
      }
    }
    edits.attributes[root_.identity()]["framepipe_format"] = written_already;
    copy_tree(root_, destination, edits);
    return writer;
  }

 private:
  std::unique_ptr<FileLayout> plain_;
  Node root_;
  Index other_bytes_;
};

}  // namespace

std::unique_ptr<FileLayout> renewed_layout(const OutputOptions& options, const Signal& signal, Node root,
                                           Index other_bytes) {
  return std::make_unique<RenewedLayout>(plain_layout(options, signal), std::move(root), other_bytes);
}

}  // namespace framepipe
