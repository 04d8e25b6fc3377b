// `layout: source`: a copy of the input file with the samples replaced.
#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "io/drivers/hdf5/input.hpp"
#include "io/formats/write_back.hpp"
#include "io/hdf5/vfd.hpp"
#include "io/write/hdf5/description.hpp"
#include "io/write/hdf5/file_layout.hpp"
#include "io/write/hdf5/tree_copy.hpp"

namespace framepipe {
namespace {

using hdf5::Node;

/// Hands each box to the datasets that hold it: the members of a stack, and real and imaginary parts.
class SplitWriter final : public ArrayWriter {
 public:
  SplitWriter(std::size_t members, std::size_t parts, bool stacked)
      : writers_(members * parts), parts_(static_cast<Index>(parts)), stacked_(stacked) {}

  std::unique_ptr<ArrayWriter>& slot(std::size_t member, std::size_t part) {
    return writers_[member * static_cast<std::size_t>(parts_) + part];
  }

  void write(const Slab& from) override {
    const Range members = stacked_ ? from[0].range : Range{0, 1};
    parallel_for(members.size() * parts_, [&](Index i) {
      Slab slab = stacked_ ? from.layer(members.begin + i / parts_) : from;
      slab.item_bytes /= parts_;
      slab.data += i % parts_ * slab.item_bytes;
      writers_[static_cast<std::size_t>(members.begin * parts_ + i)]->write(slab);
    });
  }

 private:
  std::vector<std::unique_ptr<ArrayWriter>> writers_;
  Index parts_;
  bool stacked_;
};

/// Fills the rows that `input.trim` left out. Where blocks overlap, those repeat the neighbouring blocks' rows.
class OverlapWriter final : public ArrayWriter {
 public:
  OverlapWriter(std::unique_ptr<ArrayWriter> inner, const ArrayLayout& layout, Dims stored)
      : inner_(std::move(inner)),
        time_(layout.dimensions_of(StoredRole::sample)),
        kept_(layout.used[time_.back()]),
        stored_(std::move(stored)) {}

  void write(const Slab& from) override {
    inner_->write(from);
    const std::size_t rows = time_.back();
    // A row of block b is also the row `kept_.size()` earlier in block b + 1, and so on.
    const Index reach = ceil_div(std::max(kept_.begin, stored_[rows] - kept_.end), kept_.size());
    for (Index blocks = -reach; blocks <= reach; ++blocks) {
      if (blocks == 0) continue;
      Slab copy = from;
      shift(copy, rows, -blocks * kept_.size());
      if (time_.size() == 2) {
        shift(copy, time_[0], blocks);
        write_inside(copy);
        copy = from;
        shift(copy, rows, -blocks * kept_.size());
        // Rows whose neighbour would lie outside the file have no result.
        copy.narrow(time_[0], blocks > 0 ? Range{0, blocks} : Range{stored_[time_[0]] + blocks, stored_[time_[0]]});
      }
      write_zeros(copy);
    }
  }

 private:
  static void shift(Slab& slab, std::size_t dimension, Index by) {
    slab[dimension].range = {slab[dimension].range.begin + by, slab[dimension].range.end + by};
  }

  void write_inside(const Slab& slab) const {
    const Slab inside = slab.within(dense_slab(nullptr, slab.item_bytes, stored_));
    if (inside.values() > 0) inner_->write(inside);
  }

  void write_zeros(Slab slab) const {
    std::array<std::byte, 16> zero{};
    slab.data = zero.data();
    for (Slab::Extent& extent : slab.extents) extent.stride = 0;
    write_inside(slab);
  }

  std::unique_ptr<ArrayWriter> inner_;
  std::vector<std::size_t> time_;
  Range kept_;
  Dims stored_;
};

const char* matlab_class(Scalar scalar) {
  return scalar == Scalar::f64 ? "double" : scalar == Scalar::f32 ? "single" : name_of(scalar);
}

Index bytes_beside_samples(const Hdf5Input& input) {
  const Index file_bytes = hdf5::file_holding(input.root()).value_or(OpenFile{}).size();
  return std::max<Index>(file_bytes - product(input.array().dims) * input.array().type.bytes(), 0);
}

class SourceLayout final : public FileLayout {
 public:
  SourceLayout(const OutputOptions& options, const Signal& signal, const Hdf5Input& input)
      : options_(options),
        root_(input.root()),
        parts_{input.choice().members},
        stacked_(input.choice().stacked()),
        layout_(input.layout()),
        stored_(input.array().dims),
        file_({root_, parts_[0][0], layout_.axes, stated_signal(input), input.signal(), signal, options.encoding,
               input.calibrated(), input.options().overrides}) {
    if (!input.imaginary_members().empty()) parts_.push_back(input.imaginary_members());
    if (!input.array().lengths.empty()) file_.refuse("its vectors differ in length");
    split_complex_ = parts_.size() == 2 || !layout_.dimensions_of(StoredRole::complex).empty();
    if (split_complex_ && !signal.type.complex)
      file_.refuse("the file has places for imaginary parts, and the result is real");
    other_bytes_ = bytes_beside_samples(input);
    if (same_file(input.path(), options.path)) check_no_rows_lost(input);
    check_type(input.facts().format);
    renew_description(file_, input);
    resize_samples();
    for (const std::vector<Node>& members : parts_) {
      for (const Node& member : members)
        file_.update_text(member, "MATLAB_class", matlab_class(options_.encoding.scalar));
    }
  }

  const ArrayLayout& samples() const override { return layout_; }
  Index other_bytes() const override { return other_bytes_; }
  Node model() const override { return root_; }

  std::unique_ptr<ArrayWriter> build(const Destination& destination, const Dims& block) const override {
    auto split = std::make_unique<SplitWriter>(parts_[0].size(), parts_.size(), stacked_);
    const Type type{options_.encoding.scalar, file_.after().type.complex && !split_complex_};
    ArrayPlan plan{sample_type(type), type.bytes(), stored_, options_.compression, block};
    if (stacked_) {
      plan.dims.erase(plan.dims.begin());
      plan.block.erase(plan.block.begin());
    }
    TreeEdits edits = file_.edits();
    edits.rearranges = !std::ranges::all_of(all_roles, [&](Role role) { return file_.only_shifted(role); });
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      for (std::size_t member = 0; member < parts_[part].size(); ++member) {
        const auto create = [&, part, member](const Destination& to, const Node& group, const std::string& name) {
          const Node& old = parts_[part][member];
          plan.growth = old.dims().size() == plan.dims.size() ? hdf5::growth_of(old) : hdf5::Growth{};
          plan.nan_until_written = !plan.growth.empty() && !is_integer(type.scalar);
          split->slot(member, part) = create_array(to, group, name, plan);
        };
        edits.replacements.push_back({parts_[part][member], "", create, true});
      }
    }
    copy_tree(root_, destination, edits);
    if (layout_.dims() == stored_) return split;
    return std::make_unique<OverlapWriter>(std::move(split), layout_, stored_);
  }

 private:
  hdf5::Handle sample_type(Type type) const {
    const auto old = hdf5::stored_type_of(parts_[0][0]);
    if (old && !old->real_name.empty()) return hdf5::make_type(type, old->real_name, old->imaginary_name);
    return parts_[0][0].has_attribute("MATLAB_class") ? hdf5::make_type(type, "real", "imag") : hdf5::make_type(type);
  }

  /// The readers of these files fail on other types, or even crash.
  void check_type(const std::string& format) const {
    const bool has_no_half = format == "netcdf" || format == "nwb" || file_.samples().has_attribute("MATLAB_class");
    if (has_no_half && options_.encoding.scalar == Scalar::f16) file_.refuse("its format has no output.dtype float16");
    if (format == "nwb" && file_.after().type.complex && !file_.before().type.complex) {
      file_.refuse("NWB has no complex numbers");
    }
  }

  void resize_samples() {
    const Shape shape = file_.after().shape();
    if (shape == file_.before().shape()) return;
    if (layout_.dims() != stored_) file_.refuse("the shape changes after input.trim");
    for (const Role role : all_roles) {
      if (shape[role] == file_.before().axes[role].size) continue;
      const std::vector<std::size_t> dimensions = layout_.dimensions_of(stored_role(role));
      if (dimensions.size() != 1) file_.refuse("the shape changes along a role that is not one dimension of the file");
      stored_[dimensions[0]] = shape[role];
    }
    layout_ = ArrayLayout(layout_.axes, stored_);
  }

  /// The rows that a format leaves out at the end of an unfinished file hold no samples.
  void check_no_rows_lost(const Hdf5Input& input) const {
    const bool blocks = layout_.dimensions_of(StoredRole::sample).size() > 1;
    if (layout_.dims() == stored_ || !(blocks || input.options().trim)) return;
    throw UsageError(
        fmt::format("{}: replacing it would lose the rows that input.trim leaves out and no other block "
                    "repeats. Write to another file.",
                    input.path()));
  }

  OutputOptions options_;
  Node root_;
  std::vector<std::vector<Node>> parts_;  ///< The datasets of the real parts, then any of the imaginary ones.
  bool stacked_;
  bool split_complex_ = false;
  ArrayLayout layout_;
  Dims stored_;
  Index other_bytes_ = 0;
  formats::WriteBack file_;
};

}  // namespace

std::unique_ptr<FileLayout> source_layout(const OutputOptions& options, const Signal& signal,
                                          const InputSource* input) {
  const auto* file = dynamic_cast<const Hdf5Input*>(input);
  if (file == nullptr) {
    throw UsageError("output.layout: source needs a file to copy, and this input is none. Use output.layout: plain.");
  }
  if (file->facts().format == "framepipe" && !file->choice().stacked()) {
    check_additions(*file, signal);
    return renewed_layout(options, signal, file->root(), bytes_beside_samples(*file));
  }
  return std::make_unique<SourceLayout>(options, signal, *file);
}

}  // namespace framepipe
