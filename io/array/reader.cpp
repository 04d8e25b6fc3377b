// Chooses a reader for a dataset, and reads contiguous ones.
#include "io/array/reader.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "io/array/file_finder.hpp"
#include "io/array/unwritten.hpp"
#include "io/hdf5/api.hpp"
#include "io/hdf5/driver.hpp"

namespace framepipe {
namespace {

using hdf5::check;
using hdf5::Handle;
using hdf5::Node;

/// Small enough to stay in a core's cache between the read and a swap or copy.
constexpr Index piece_bytes = Index{512} << 10;
/// Reading this many unwanted bytes costs about as much as one more system call.
constexpr Index cheap_gap = 3072;
constexpr Index library_piece_bytes = Index{8} << 20;

class ContiguousReader final : public ArrayReader {
 public:
  ContiguousReader(const Node& dataset, const hdf5::StoredType& type, OpenFile file, Index offset)
      : ArrayReader({dataset.dims(), type.type}), file_(std::move(file)), offset_(offset), swaps_(type.swaps) {}

  void read(const Slab& into) const override {
    read_plain(file_, offset_, dense_slab(nullptr, into.item_bytes, facts().dims), swaps_, into);
  }

 private:
  OpenFile file_;  ///< The context keeps it open.
  Index offset_;
  Swaps swaps_;
};

class LibraryReader final : public ArrayReader {
 public:
  LibraryReader(const Node& dataset, const hdf5::StoredType& type)
      : ArrayReader({dataset.dims(), type.type}), dataset_(dataset), type_(type) {}

  void read(const Slab& into) const override {
    const SlabGrid pieces = cut_by_storage(into, into.packed(nullptr), library_piece_bytes, 0);
    for (Index i = 0; i < pieces.size(); ++i) {
      check_interrupt();
      read_through_library(dataset_, type_, pieces[i]);
    }
  }

 private:
  Node dataset_;
  hdf5::StoredType type_;
};

/// HDF5 looks for raw external files in the current folder, and reads a short one as zeros. So we read them.
class ExternalReader final : public ArrayReader {
 public:
  ExternalReader(const Node& dataset, const hdf5::StoredType& type, const Handle& creation);

  void read(const Slab& into) const override {
    const Slab array = dense_slab(nullptr, into.item_bytes, facts().dims);
    const SlabGrid pieces = cut_by_storage(into, array, piece_bytes, cheap_gap);
    parallel_for(pieces.size(), [&](Index i) {
      const Slab piece = pieces[i];
      const Range wanted{array.offset_of(piece), array.offset_of(piece) + array.span_of(piece)};
      const Buffer buffer(wanted.size());
      for (const Segment& segment : segments_) {
        const Range part = intersect(wanted, segment.bytes);
        segment.file.read_at(segment.offset + part.begin - segment.bytes.begin,
                             buffer.data() + (part.empty() ? 0 : part.begin - wanted.begin), part.size());
      }
      swaps_.apply(buffer.data(), wanted.size());
      copy_overlap(array.window(piece, buffer.data()), piece);
    });
  }

 private:
  struct Segment {
    Descriptor descriptor;
    OpenFile file;
    Index offset = 0;
    Range bytes;  ///< Of the array.
  };
  std::vector<Segment> segments_;
  Swaps swaps_;
};

ExternalReader::ExternalReader(const Node& dataset, const hdf5::StoredType& type, const Handle& creation)
    : ArrayReader({dataset.dims(), type.type}), swaps_(type.swaps) {
  if (!type.raw) dataset.fail("has an unusual type and external storage. Convert the file with h5repack.");
  const Index total = product(facts().dims) * type.type.bytes();
  FileFinder finder(dataset, "HDF5_EXTFILE_PREFIX");
  for (Index done = 0; done < total; done = segments_.back().bytes.end) {
    std::array<char, 4096> name{};
    hdf5::ExternalOffset offset = 0;
    hsize_t size = 0;
    check(H5Pget_external(creation, static_cast<unsigned>(segments_.size()), name.size() - 1, name.data(), &offset,
                          &size),
          dataset);
    const std::string path = finder.require(name.data());
    Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    const OpenFile file{descriptor.number(), path};
    const auto bytes = static_cast<Index>(std::min(size, static_cast<hsize_t>(total - done)));
    if (!descriptor || offset < 0 || file.size() - offset < bytes) {
      dataset.fail(fmt::format("keeps its values in {}, which is {}. Put the whole file beside this one.", path,
                               descriptor ? "truncated" : "unreadable"));
    }
    hdf5::Trail::add_file(path, descriptor.number());
    segments_.push_back({std::move(descriptor), file, offset, {done, done + bytes}});
  }
}

}  // namespace

void ReadContext::watch(const Node& node) {
  if (!holders_.emplace(node.identity().first, node).second) return;
  if (holders_.size() > 1) {
    node[node.path()];  // It may have been found before the trail began.
  } else if (const auto file = hdf5::file_holding(node)) {
    own_file_ = *file;
    own_state_ = state_of(file->descriptor);
  }
}

void ReadContext::watch(const hdf5::Trail& trail, bool times_given) {
  for (const auto& [node, problem] : trail.dead_ends()) {
    const bool times = lower_case(node.name()).find("time") != std::string::npos;
    if (node && !times) continue;  // Virtual samples are checked when they are read.
    if (!times || !times_given)
      node.fail(problem + (times ? ". Restore it, or set input.sample_rate." : ". Restore it."));
  }
  for (const auto& [path, state] : trail.files()) {
    if (state != own_state_) other_files_.emplace(path, state);
  }
}

std::vector<std::string> ReadContext::other_files() const {
  std::vector<std::string> paths;
  paths.reserve(other_files_.size());
  for (const auto& entry : other_files_) paths.push_back(entry.first);
  return paths;
}

void ReadContext::check_unchanged() const {
  const auto require = [](bool unchanged, const std::string& path) {
    if (unchanged) return;
    throw RunError(
        fmt::format("{}: the file changed while it was read. Run again once it is complete.", printable(path)));
  };
  require(state_of(own_file_.descriptor) == own_state_, own_file_.path);
  for (const auto& [path, state] : other_files_) require(state_of(path) == state, path);
}

void read_plain(const OpenFile& file, Index offset, const Slab& array, const Swaps& swaps, const Slab& into) {
  const SlabGrid pieces = cut_by_storage(into, array, piece_bytes, cheap_gap);
  const Index piece_cost = array.span_of(pieces[pieces.size() / 2]) + cheap_gap;
  parallel_ranges(pieces.size(), std::max<Index>(piece_bytes / piece_cost, 1), [&](Range numbers) {
    check_interrupt();
    for (Index i = numbers.begin; i < numbers.end; ++i) {
      const Slab piece = pieces[i];
      const Index span = array.span_of(piece);
      const bool direct = span == piece.bytes() && piece.dense();
      const Buffer buffer(direct ? 0 : span);
      std::byte* target = direct ? piece.data : buffer.data();
      file.read_at(offset + array.offset_of(piece), target, span);
      swaps.apply(target, span);
      if (!direct) copy_overlap(array.window(piece, target), piece);
    }
  });
}

void read_through_library(const Node& dataset, const hdf5::StoredType& type, const Slab& into) {
  const Buffer buffer(into.dense() ? 0 : into.bytes());
  const Slab dense = into.packed(into.dense() ? into.data : buffer.data());
  // With a fill time of "never", HDF5 leaves what was not written untouched.
  std::memset(dense.data, 0, static_cast<std::size_t>(dense.bytes()));
  {
    const hdf5::Lock lock;
    const Handle selection = hdf5::select_box(dataset, into.corner(), into.dims());
    const Handle memory = hdf5::make_space(into.dims());
    check(H5Dread(dataset.id(), type.memory, memory, selection, H5P_DEFAULT, dense.data), dataset);
  }
  type.swaps.apply(dense.data, dense.bytes());
  if (!into.dense()) copy_overlap(dense, into);
}

ReaderPointer open_array(const Node& dataset, ReadContext& context) {
  const hdf5::Lock lock;
  const std::optional<hdf5::StoredType> type = hdf5::stored_type_of(dataset);
  if (!type) dataset.fail("does not hold real or complex numbers. Set input.dataset to one that does.");
  const Dims dims = dataset.dims();
  if (dims.empty()) dataset.fail("is a single value, not an array. Set input.dataset to the samples.");
  if (dims.size() + 2 > max_rank) dataset.fail(fmt::format("has over {} dimensions. Merge some.", max_rank - 2));
  context.watch(dataset);
  if (hdf5::is_ragged(dataset)) return open_ragged(dataset, *type);

  const Handle creation = hdf5::own(H5Dget_create_plist(dataset.id()), dataset);
  const H5D_layout_t layout = check(H5Pget_layout(creation), dataset);
  if (layout == H5D_CHUNKED) return open_chunked(dataset, *type, context);
  if (layout == H5D_VIRTUAL) return open_virtual(dataset, *type, context);
  if (check(H5Pget_external_count(creation), dataset) > 0) {
    return std::make_unique<ExternalReader>(dataset, *type, creation);
  }
  const auto stored_bytes = static_cast<Index>(H5Dget_storage_size(dataset.id()));
  if (stored_bytes == 0 && product(dims) > 0) {
    const std::optional<Item> fill = fill_value_of(dataset, *type);
    context.notes.push_back(dataset.path() + " was never written, and reads " + fate_of_unwritten(fill.has_value()));
    return constant_array({.dims = dims, .type = type->type, .incomplete = !fill}, fill.value_or(Item{}));
  }
  if (layout == H5D_CONTIGUOUS && type->raw && stored_bytes == product(dims) * type->type.bytes()) {
    const auto offset = static_cast<Index>(H5Dget_offset(dataset.id()));
    const std::optional<OpenFile> file = hdf5::file_holding(dataset);
    if (file && offset > 0) return std::make_unique<ContiguousReader>(dataset, *type, *file, offset);
  }
  return std::make_unique<LibraryReader>(dataset, *type);
}

}  // namespace framepipe
