// Reads chunked datasets. HDF5 only says where each chunk lies.
#include <fmt/core.h>

#include "base/error.hpp"
#include "io/array/chunked.hpp"
#include "io/hdf5/api.hpp"
#include "io/hdf5/filters.hpp"
#include "io/hdf5/storage/storage.hpp"
#include "io/hdf5/vfd.hpp"

namespace framepipe {
namespace {

using hdf5::check;
using hdf5::Node;

class ChunkMask final : public ArrayReader {
 public:
  ChunkMask(const ArrayFacts& facts, Node dataset) : ArrayReader(mask_facts(facts)), dataset_(std::move(dataset)) {}

  void read(const Slab& into) const override {
    const SlabGrid parts(into, facts().chunk);
    for (Index i = 0; i < parts.size(); ++i) {
      const bool written = hdf5::has_chunk(dataset_, parts.cell_of(parts[i], nullptr).corner());
      fill_slab(parts[i], written ? nullptr : unwritten_mark.data());
    }
  }

 private:
  Node dataset_;
};

class FilteredReader final : public ChunkedReader {
 public:
  FilteredReader(ArrayFacts facts, const Node& dataset, const hdf5::StoredType& type, std::vector<hdf5::Filter> filters,
                 bool raw_edges, ChunkCache& cache)
      : ChunkedReader(std::move(facts), cache),
        dataset_(dataset),
        type_(type),
        filters_(std::move(filters)),
        raw_edges_(raw_edges),
        file_(type.raw && hdf5::can_decode(filters_) ? hdf5::file_holding(dataset) : std::nullopt) {}

  ReaderPointer mask() const override {
    return facts().incomplete ? std::make_unique<ChunkMask>(facts(), dataset_) : ArrayReader::mask();
  }

 private:
  void read_part(const Slab& chunk, const Slab& part) const override {
    if (!filters_.empty()) return ChunkedReader::read_part(chunk, part);
    const auto place = file_ ? hdf5::locate_chunk(dataset_, chunk.corner()) : std::nullopt;
    if (!file_ || !place) return read_through_library(dataset_, type_, part);
    if (place->bytes != chunk.bytes()) report_damage(chunk);
    read_plain(*file_, place->offset, chunk, type_.swaps, part);
  }

  void decode(const Slab& chunk) const override {
    const auto place = file_ ? hdf5::locate_chunk(dataset_, chunk.corner()) : std::nullopt;
    if (!file_ || !place) return read_through_library(dataset_, type_, inside(chunk));
    Buffer stored(place->bytes);
    file_->read_at(place->offset, stored.data(), stored.size());
    const bool unfiltered = raw_edges_ && inside(chunk).values() < chunk.values();
    const std::uint32_t skipped = unfiltered ? ~std::uint32_t{0} : place->skipped_filters;
    if (!hdf5::decode_chunk(filters_, skipped, std::move(stored), chunk.data, chunk.bytes())) report_damage(chunk);
    type_.swaps.apply(chunk.data, chunk.bytes());
  }

  [[noreturn]] void report_damage(const Slab& chunk) const {
    std::string corner;
    for (const Index index : chunk.corner()) corner += fmt::format("{}{}", corner.empty() ? "" : ", ", index);
    dataset_.fail(
        fmt::format("has a damaged chunk at [{}]: its checksum or size is wrong. Copy the file again from its source, "
                    "or leave that part out with `select`.",
                    corner));
  }

  Node dataset_;
  hdf5::StoredType type_;
  std::vector<hdf5::Filter> filters_;
  bool raw_edges_;
  std::optional<OpenFile> file_;  ///< Absent if only the library can decode the chunks.
};

bool has_all_chunks(const Node& dataset, const ArrayFacts& facts) {
  Index expected = 1;
  for (std::size_t d = 0; d < facts.dims.size(); ++d) expected *= ceil_div(facts.dims[d], facts.chunk[d]);
  // Counting visits every slot of some indexes, and a tiny file can declare any number.
  const std::optional<OpenFile> file = hdf5::file_holding(dataset);
  if (file && file->size() < expected) return false;
  hsize_t written = 0;
  const hdf5::Handle space = hdf5::own(H5Dget_space(dataset.id()), dataset);
  check(H5Dget_num_chunks(dataset.id(), space, &written), dataset);
  return static_cast<Index>(written) >= expected;
}

}  // namespace

ReaderPointer open_chunked(const Node& dataset, const hdf5::StoredType& type, StorageContext& context) {
  const hdf5::Lock lock;
  const hdf5::Handle creation = hdf5::own(H5Dget_create_plist(dataset.id()), dataset);
  std::vector<hdf5::Filter> filters = hdf5::filters_of(dataset);
  ArrayFacts facts{.dims = dataset.dims(), .type = type.type, .compressed = !filters.empty()};
  std::vector<hsize_t> chunk(facts.dims.size());
  check(H5Pget_chunk(creation, static_cast<int>(chunk.size()), chunk.data()), dataset);
  facts.chunk.assign(chunk.begin(), chunk.end());
  double chunk_values = 1;
  for (const hsize_t size : chunk) chunk_values *= static_cast<double>(size);
  if (chunk_values < 1 || chunk_values > 0x1p40) dataset.fail("has an impossible chunk shape. The file is damaged.");
  unsigned options = 0;
  check(H5Pget_chunk_opts(creation, &options), dataset);
  if (!has_all_chunks(dataset, facts)) {
    facts.incomplete = !fill_value_of(dataset, type);
    context.shared.notes.push_back(fmt::format("some chunks of {} were never written, and read {}", dataset.path(),
                                               fate_of_unwritten(!facts.incomplete)));
  }
  return std::make_unique<FilteredReader>(std::move(facts), dataset, type, std::move(filters),
                                          (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) != 0, context.shared.cache);
}

}  // namespace framepipe
