// The writer of HDF5 files, in any layout.
#include "io/write/writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/drivers/companions.hpp"
#include "io/drivers/hdf5/input.hpp"
#include "io/hdf5/create.hpp"
#include "io/hdf5/types.hpp"
#include "io/hdf5/vfd.hpp"
#include "io/write/chunked_writer.hpp"
#include "io/write/guards.hpp"
#include "io/write/hdf5/file_layout.hpp"
#include "io/write/pending_file.hpp"

namespace framepipe {
namespace {

using hdf5::Node;

/// The input, if it is an HDF5 file that the output replaces.
const Hdf5Input* replaced_file(const OutputOptions& options, const InputSource* input) {
  const auto* file = dynamic_cast<const Hdf5Input*>(input);
  return file != nullptr && same_file(file->path(), options.path) ? file : nullptr;
}

void check_in_place(const OutputOptions& options, const Signal& signal, const Hdf5Input& input) {
  const std::optional<OpenFile> opened = hdf5::file_holding(input.root());
  if (opened && !stamp_of(options.path).is_same_file(stamp_of(opened->descriptor))) refuse_changed_input(options.path);
  if (signal.type.scalar == Scalar::f32 && exact_precision(input.signal().type.scalar) == Scalar::f64) {
    throw UsageError(
        fmt::format("{}: precision: float32 may flatten its {} values unnoticed, and the output would replace "
                    "them. Leave precision out; output.dtype: float32 is checked.",
                    options.path, name_of(input.signal().type.scalar)));
  }
  const bool copy = options.layout == OutputLayout::source || options.layout == OutputLayout::automatic;
  if (copy || input.facts().tables.empty()) return;
  throw UsageError(
      fmt::format("{}: replacing it would drop its tables ({}). Use output.layout: source, or write to another file.",
                  options.path, fmt::join(input.facts().tables, ", ")));
}

void write_side_array(const Node& root, const SideArray& array) {
  if (root[array.group].is_dataset() || root[array.group][array.name]) {
    throw UsageError(fmt::format("{}: cannot store /{}/{}, as that name is taken. Give the stage another `name`.",
                                 root.file(), printable(array.group), printable(array.name)));
  }
  const Node group = hdf5::create_group(root, array.group);
  hdf5::write_whole(hdf5::create_dataset(group, array.name, hdf5::make_type(array.type), array.shape),
                    array.bytes.data());
}

class Hdf5Sink final : public Sink {
 public:
  Hdf5Sink(const OutputOptions& options, const Signal& signal, std::shared_ptr<const FileLayout> layout,
           unsigned most_rights)
      : options_(options),
        history_(signal.history),
        shape_(signal.shape()),
        layout_(std::move(layout)),
        pending_(options.path, options.inputs, most_rights),
        container_(pending_.location(), options.path, layout_->model()) {}

  void begin(const Shape& block, Index /*cache_bytes*/) override {
    const std::lock_guard lock(beginning_);
    if (writer_) return;
    writer_ = layout_->build({container_, pending_.file(), options_.sync}, block_dims(layout_->samples(), block));
    container_.check_writes();
  }

  void write(const View& from) override {
    begin(from.shape(), 0);
    for (const Slab& slab : layout_->samples().slabs(from)) writer_->write(slab);
    written_ += count(from.box);
  }

  void commit(const std::vector<SideArray>& side_arrays) override {
    begin(shape_, 0);
    check_all_arrived(options_.path, written_, shape_);
    writer_.reset();
    const Node& root = container_.root();
    for (const SideArray& array : side_arrays) write_side_array(root, array);
    if (!history_.empty()) hdf5::set_texts(root, "framepipe_history", history_);
    hdf5::set_text(root, "framepipe_fingerprint", options_.fingerprint);
    container_.close();
    pending_.publish(options_.overwrite, options_.sync);
  }

 private:
  OutputOptions options_;
  std::vector<std::string> history_;
  Shape shape_;
  std::shared_ptr<const FileLayout> layout_;
  PendingFile pending_;
  hdf5::WritableFile container_;
  std::mutex beginning_;
  std::unique_ptr<ArrayWriter> writer_;
  std::atomic<Index> written_{0};
};

/// The user may well expect another kind of file.
std::vector<std::string> warnings_about_suffix(const OutputOptions& options) {
  constexpr std::string_view foreign =
      " .csv .tsv .txt .json .xml .yaml .xls .xlsx .parquet .npz .pkl .mat .png .jpg .jpeg .gif .tif .tiff .svg .pdf "
      ".zip .gz .tar .flac .mp3 .ogg .tdms .dzt .dt1 .rd3 .rd7 .sac .seed .su .sigmf .sigmf-data .edf ";
  const std::string suffix = suffix_of(options.path);
  if (!options.format.empty() || foreign.find(" " + suffix + " ") == std::string_view::npos) return {};
  if (suffix == ".png" || suffix == ".gif") {
    return {fmt::format("the output is HDF5, although its name ends in {}; for a picture, set output.plot", suffix)};
  }
  return {
      fmt::format("framepipe writes no {} files, so the output is HDF5; end its name in .h5, .npy, .bin, .zarr, .sgy, "
                  ".mseed or .wav",
                  suffix)};
}

PlannedOutput plan_hdf5(const OutputOptions& options, const Signal& signal, const InputSource* input) {
  const Hdf5Input* replaced = replaced_file(options, input);
  if (replaced != nullptr) check_in_place(options, signal, *replaced);
  const bool copy =
      options.layout == OutputLayout::automatic ? replaced != nullptr : options.layout == OutputLayout::source;
  std::vector<std::string> warnings = copy ? std::vector<std::string>() : warnings_about_suffix(options);
  const std::shared_ptr<const FileLayout> layout = copy ? source_layout(options, signal, input)
                                                   : options.layout == OutputLayout::prodml
                                                       ? prodml_layout(options, signal, input, warnings)
                                                       : plain_layout(options, signal);
  const unsigned rights = origin_of(input).public_rights;
  return {[&options, &signal, layout, rights] { return std::make_unique<Hdf5Sink>(options, signal, layout, rights); },
          layout->other_bytes(), warnings};
}

std::optional<std::string> fingerprint_of(const std::string& path) {
  const Node root = hdf5::open_file(path);
  return root.has_attribute("framepipe_fingerprint") ? std::optional(root.text("framepipe_fingerprint")) : std::nullopt;
}

}  // namespace

const Writer& hdf5_writer() {
  static const Writer writer{
      .probe = [](const OutputOptions&) { return true; },
      .plan = plan_hdf5,
      .read_fingerprint = fingerprint_of,
      .can_copy = [](const InputSource& input) { return dynamic_cast<const Hdf5Input*>(&input) != nullptr; },
      .holds_copy = [](const std::string& path) { return !hdf5::open_file(path).has_attribute("framepipe_format"); },
      .format = "hdf5",
      .suffixes = {".h5"},
      .holds_tables = true};
  return writer;
}

}  // namespace framepipe
