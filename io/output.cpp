#include "io/output.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "base/error.hpp"
#include "base/rounding.hpp"
#include "base/text.hpp"
#include "io/file_recording.hpp"
#include "io/hdf5/create.hpp"
#include "io/hdf5/driver.hpp"
#include "io/hdf5/types.hpp"
#include "io/pipe/pipe.hpp"
#include "io/standard_stream.hpp"
#include "io/write/file_layout.hpp"
#include "io/write/pending_file.hpp"
#include "io/write/rights.hpp"

namespace framepipe {
namespace {

using hdf5::Node;

/// About the most that gzip can shrink anything. Only an output that cannot fit even then is refused.
constexpr double best_compression = 1000;

void check_room(const OutputOptions& options, const Signal& signal, const FileLayout& layout,
                const InputSource* input) {
  auto bytes = static_cast<double>(Type{options.encoding.scalar, signal.type.complex}.bytes());
  for (const Role role : all_roles) bytes *= static_cast<double>(signal.axes[role].size);
  if (options.compression != Compression::none) bytes /= best_compression;
  bytes += static_cast<double>(layout.other_bytes());
  const auto refuse = [&](double room, const char* limit, const char* remedy) {
    if (bytes <= room) return;
    throw RunError(fmt::format("{}: the result{} ({} values) needs {}, but {} {}. {}", options.path,
                               input == nullptr ? "" : " of " + input->path(), to_string(signal.shape()),
                               format_bytes(static_cast<Index>(std::min(bytes, 9e18))), limit,
                               format_bytes(static_cast<Index>(room)), remedy));
  };
  if (const std::optional<Index> room = free_disk_bytes(existing_folder(final_target(options.path)))) {
    refuse(static_cast<double>(*room), "the free space on its disk is",
           "Free some space, write elsewhere, or keep less with `select` or `decimate`.");
  }
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    refuse(static_cast<double>(limit.rlim_cur), "the file size limit is", "Raise it with `ulimit -f`.");
  }
}

StreamOrigin stream_origin(const InputSource* input) {
  return input != nullptr ? input->facts().origin : StreamOrigin{};
}

/// The input, if it is an HDF5 file that the output replaces.
const FileRecording* replaced_file(const OutputOptions& options, const InputSource* input) {
  const auto* file = dynamic_cast<const FileRecording*>(input);
  return file != nullptr && same_file(file->path(), options.path) ? file : nullptr;
}

void check_in_place(const OutputOptions& options, const Signal& signal, const FileRecording& input) {
  const std::optional<OpenFile> opened = hdf5::file_holding(input.root());
  if (opened && !stamp_of(options.path).is_same_file(stamp_of(opened->descriptor))) refuse_changed_input(options.path);
  if (signal.type.scalar == Scalar::f32 && exact_precision(input.signal().type.scalar) == Scalar::f64) {
    throw UsageError(
        fmt::format("{}: precision: float32 may flatten its {} values unnoticed, and the output would replace "
                    "them. Leave precision out; output.dtype: float32 is checked.",
                    options.path, name_of(input.signal().type.scalar)));
  }
  if (options.layout != OutputLayout::plain || input.facts().tables.empty()) return;
  throw UsageError(
      fmt::format("{}: replacing it would drop its tables ({}). Use output.layout: source, or write to another file.",
                  options.path, fmt::join(input.facts().tables, ", ")));
}

std::string origin_mark(const std::string& path) {
  const FileStamp state = stamp_of(path);
  return fmt::format("{}:{}:{}:{}.{}", state.device, state.inode, state.bytes, state.seconds, state.nanoseconds);
}

StreamOrigin origin_to_send(const OutputOptions& options, const InputSource* input) {
  StreamOrigin origin = stream_origin(input);
  origin.public_rights &= public_rights(options.inputs);
  const auto* file = dynamic_cast<const FileRecording*>(input);
  if (file != nullptr && (file->facts().format != "framepipe" || !file->facts().tables.empty())) {
    origin.file = origin_mark(file->path());
  }
  return origin;
}

/// A pipe cannot bring the rest of a file along.
void check_spares_origin(const OutputOptions& options, const InputSource* input) {
  const std::string origin = stream_origin(input).file;
  if (options.layout != OutputLayout::automatic || origin.empty() || origin != origin_mark(options.path)) return;
  throw UsageError(
      fmt::format("{}: the stream comes from this file, of which all but the samples would be lost. Run "
                  "the stages in one command, or accept that with output.layout: plain.",
                  options.path));
}

void check_spares_sources(const OutputOptions& options) {
  for (const std::string& source : options.inputs) {
    if (!same_file(source, options.path) || same_file(source, options.inputs.front())) continue;
    throw UsageError(fmt::format("{}: the input {} takes values from this file. Write to another one.", options.path,
                                 options.inputs.front()));
  }
}

std::unique_ptr<FileLayout> checked_layout(const OutputOptions& options, const Signal& signal,
                                           const InputSource* input) {
  check_place(options.path, options.overwrite);
  check_spares_sources(options);
  check_spares_origin(options, input);
  const FileRecording* replaced = replaced_file(options, input);
  if (replaced != nullptr) check_in_place(options, signal, *replaced);
  const bool copy =
      options.layout == OutputLayout::automatic ? replaced != nullptr : options.layout == OutputLayout::source;
  auto layout = copy ? source_layout(options, signal, input) : plain_layout(options, signal);
  check_room(options, signal, *layout, input);
  return layout;
}

/// The extents of a block in the stored dimensions. A repeated role fills its fastest dimensions first.
Dims block_dims(const ArrayLayout& layout, Shape block) {
  Dims dims = layout.dims();
  for (std::size_t d = dims.size(); d-- > 0;) {
    if (layout.axes[d] == StoredRole::complex || dims[d] == 0) continue;
    Index& left = block[static_cast<Role>(layout.axes[d])];
    dims[d] = std::clamp<Index>(left, 1, dims[d]);
    left /= dims[d];
  }
  return dims;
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

class FileSink final : public Sink {
 public:
  FileSink(const OutputOptions& options, const Signal& signal, std::unique_ptr<FileLayout> layout, unsigned most_rights)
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
    if (written_ != count(shape_)) {
      throw RunError(
          fmt::format("{}: internal error: {} of {} values arrived", options_.path, written_.load(), count(shape_)));
    }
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
  std::unique_ptr<FileLayout> layout_;
  PendingFile pending_;
  hdf5::WritableFile container_;
  std::mutex beginning_;
  std::unique_ptr<ArrayWriter> writer_;
  std::atomic<Index> written_{0};
};

}  // namespace

void check_output(const OutputOptions& options, const Signal& signal, const InputSource* input) {
  if (options.path == "-") return check_stream_output(options);
  checked_layout(options, signal, input);
}

std::shared_ptr<RoundingGauge> rounding_gauge(const OutputOptions& options, const Signal& signal) {
  const Encoding& encoding = options.encoding;
  const bool in_place = !options.inputs.empty() && same_file(options.inputs.front(), options.path);
  const bool exact = encoding.scalar == signal.type.scalar || encoding.scalar == Scalar::f64;
  if (exact || (is_integer(encoding.scalar) && options.scale_given && !in_place)) return nullptr;
  return std::make_shared<RoundingGauge>(
      RoundingGauge::Setting{signal.shape(), signal.type.scalar, encoding.scalar, encoding.scale, in_place});
}

Access output_access(const OutputOptions& options) { return {.sequential = options.path == "-"}; }

std::unique_ptr<Sink> create_output(const OutputOptions& options, const Signal& signal, const InputSource* input) {
  if (options.path != "-") {
    return std::make_unique<FileSink>(options, signal, checked_layout(options, signal, input),
                                      stream_origin(input).public_rights);
  }
  check_stream_output(options);
  return create_stream(STDOUT_FILENO, signal, options.encoding, origin_to_send(options, input));
}

bool has_plain_layout(const std::string& path) { return hdf5::open_file(path).has_attribute("framepipe_format"); }

std::optional<std::string> read_fingerprint(const std::string& path) {
  if (is_standard_stream(path)) return std::nullopt;
  try {
    const Node root = hdf5::open_file(path);
    if (root.has_attribute("framepipe_fingerprint")) return root.text("framepipe_fingerprint");
    return std::nullopt;
  } catch (const RunError&) {
    return std::nullopt;
  }
}

}  // namespace framepipe
