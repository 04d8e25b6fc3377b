#include "io/hdf5/storage/storage.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "io/hdf5/api.hpp"
#include "io/hdf5/file_finder.hpp"
#include "io/hdf5/vfd.hpp"

namespace framepipe {
namespace {

using hdf5::check;
using hdf5::Handle;
using hdf5::Node;

constexpr Index library_piece_bytes = Index{8} << 20;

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
    const SlabGrid pieces = cut_by_storage(into, array, plain_piece_bytes, plain_cheap_gap);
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

void StorageContext::watch(const Node& node) {
  if (!holders_.emplace(node.identity().first, node).second) return;
  if (holders_.size() > 1) {
    node[node.path()];  // It may have been found before the trail began.
  } else if (const auto file = hdf5::file_holding(node)) {
    shared.files.watch(*file);
  }
}

void StorageContext::watch(const hdf5::Trail& trail, bool times_given) {
  for (const auto& [node, problem] : trail.dead_ends()) {
    const bool times = lower_case(node.name()).find("time") != std::string::npos;
    if (node && !times) continue;  // Virtual samples are checked when they are read.
    if (!times || !times_given)
      node.fail(problem + (times ? ". Restore it, or set input.sample_rate." : ". Restore it."));
  }
  for (const auto& [path, stamp] : trail.files()) shared.files.watch(path, stamp);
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
    hdf5::read_values(dataset, type.memory, dense.data, memory, selection);
  }
  type.swaps.apply(dense.data, dense.bytes());
  if (!into.dense()) copy_overlap(dense, into);
}

std::optional<Item> fill_value_of(const hdf5::Node& dataset, const hdf5::StoredType& type) {
  const hdf5::Lock lock;
  const hdf5::Handle creation = hdf5::own(H5Dget_create_plist(dataset.id()), dataset);
  H5D_fill_value_t status{};
  H5D_fill_time_t time{};
  hdf5::check(H5Pfill_value_defined(creation, &status), dataset);
  hdf5::check(H5Pget_fill_time(creation, &time), dataset);
  if (status != H5D_FILL_VALUE_USER_DEFINED || time == H5D_FILL_TIME_NEVER) return std::nullopt;
  // netCDF sets one of its own accord, which bytes and `_Unsigned` numbers also hold as data.
  if (dataset.has_attribute("_Netcdf4Coordinates") && !dataset.has_attribute("_FillValue")) return std::nullopt;
  Item value{};
  hdf5::check(H5Pget_fill_value(creation, type.memory, value.data()), dataset);
  type.swaps.apply(value.data(), type.type.bytes());
  return value;
}

ReaderPointer open_array(const Node& dataset, StorageContext& context) {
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
    context.shared.notes.push_back(dataset.path() + " was never written, and reads " +
                                   fate_of_unwritten(fill.has_value()));
    return constant_array({.dims = dims, .type = type->type, .incomplete = !fill}, fill.value_or(Item{}));
  }
  if (layout == H5D_CONTIGUOUS && type->raw && stored_bytes == product(dims) * type->type.bytes()) {
    const auto offset = static_cast<Index>(H5Dget_offset(dataset.id()));
    const std::optional<OpenFile> file = hdf5::file_holding(dataset);
    if (file && offset > 0) return plain_array({dims, type->type}, *file, offset, type->swaps);
  }
  return std::make_unique<LibraryReader>(dataset, *type);
}

}  // namespace framepipe
