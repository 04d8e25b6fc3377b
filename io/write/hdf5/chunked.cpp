// Datasets that are compressed or can grow. Chunks are put together and compressed on all cores.
// Only storing them takes HDF5's lock.
#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "io/hdf5/api.hpp"
#include "io/hdf5/create.hpp"
#include "io/hdf5/filters.hpp"
#include "io/write/hdf5/array_writer.hpp"

namespace framepipe {
namespace {

using hdf5::check;
using hdf5::Node;

/// Fits HDF5's default chunk cache, and gives every core work from a block of a few MiB.
constexpr Index chunk_bytes = Index{512} << 10;

/// At most `wanted`. If it divides `block`, no chunk waits in memory for a later write.
Index chunk_extent(Index wanted, Index block, Index size) {
  if (wanted >= block) return block;
  for (Index extent = wanted; block < size && extent > wanted / 4; --extent) {
    if (block % extent == 0) return extent;
  }
  return ceil_div(block, ceil_div(block, wanted));
}

Dims choose_chunk(const ArrayPlan& plan) {
  Dims chunk(plan.dims.size());
  Index room = chunk_bytes / plan.item_bytes;
  for (std::size_t d = chunk.size(); d-- > 0;) {
    chunk[d] = chunk_extent(std::max<Index>(room, 1), std::clamp<Index>(plan.block[d], 1, plan.dims[d]), plan.dims[d]);
    room /= chunk[d];
  }
  return chunk;
}

/// All bits set is a NaN in every floating-point type.
unsigned char fill_byte(const ArrayPlan& plan) { return plan.nan_until_written ? 0xff : 0; }

class ChunkedWriter final : public ArrayWriter {
 public:
  ChunkedWriter(const Destination& destination, Node dataset, const ArrayPlan& plan, Dims chunk)
      : container_(destination.container),
        dataset_(std::move(dataset)),
        compression_(plan.compression),
        padding_(fill_byte(plan)),
        array_(dense_slab(nullptr, plan.item_bytes, plan.dims)),
        chunk_(std::move(chunk)) {}

  void write(const Slab& from) override {
    const SlabGrid parts(from, chunk_);
    parallel_for(parts.size(), [&](Index i) {
      check_interrupt();
      const Slab part = parts[i];
      const Slab chunk = parts.cell_of(part, nullptr);
      if (part.values() == chunk.values() && part.dense()) return store(part);
      const std::shared_ptr<Partial> partial = partial_for(chunk);
      copy_overlap(part, chunk.packed(partial->content.data()));
      if ((partial->missing -= part.values()) > 0) return;
      store(chunk.packed(partial->content.data()));
      const std::lock_guard lock(mutex_);
      partials_.erase(array_.offset_of(chunk));
    });
  }

 private:
  /// A chunk that several writes fill.
  struct Partial {
    Buffer content;
    std::atomic<Index> missing{1};
  };

  std::shared_ptr<Partial> partial_for(const Slab& chunk) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Partial>& partial = partials_[array_.offset_of(chunk)];
    if (partial) return partial;
    partial = std::make_shared<Partial>();
    partial->content = Buffer(chunk.bytes());
    Index inside = 1;
    for (std::size_t d = 0; d < chunk.rank; ++d) inside *= intersect(chunk[d].range, array_[d].range).size();
    partial->missing = inside;
    if (inside < chunk.values())
      std::memset(partial->content.data(), padding_, static_cast<std::size_t>(chunk.bytes()));
    return partial;
  }

  void store(const Slab& chunk) const {
    if (compression_ == Compression::none) return store_bytes(chunk, chunk.data, chunk.bytes());
    const Buffer encoded = hdf5::encode_chunk(compression_, chunk.data, chunk.bytes(), chunk.item_bytes);
    store_bytes(chunk, encoded.data(), encoded.size());
  }

  void store_bytes(const Slab& chunk, const std::byte* data, Index bytes) const {
    const std::vector<hsize_t> corner = hdf5::to_sizes(chunk.corner());
    const hdf5::Lock lock;
    check(H5Dwrite_chunk(dataset_.id(), H5P_DEFAULT, 0, corner.data(), static_cast<std::size_t>(bytes), data), dataset_,
          "write");
    container_.check_writes();
  }

  const hdf5::WritableFile& container_;
  Node dataset_;
  Compression compression_;
  unsigned char padding_;
  Slab array_;
  Dims chunk_;
  std::mutex mutex_;
  std::map<Index, std::shared_ptr<Partial>> partials_;
};

}  // namespace

std::unique_ptr<ArrayWriter> create_chunked(const Destination& destination, const Node& parent, const std::string& name,
                                            const ArrayPlan& plan) {
  const hdf5::Lock lock;
  Dims chunk = choose_chunk(plan);
  const hdf5::Handle creation = hdf5::dataset_creation();
  check(H5Pset_chunk(creation, static_cast<int>(chunk.size()), hdf5::to_sizes(chunk).data()), parent, "write");
  if (plan.compression != Compression::none) hdf5::set_compression(creation, plan.compression, parent);
  if (plan.nan_until_written) {
    const std::vector<unsigned char> nan(static_cast<std::size_t>(plan.item_bytes), fill_byte(plan));
    check(H5Pset_fill_value(creation, plan.type, nan.data()), parent, "write");
  }
  return std::make_unique<ChunkedWriter>(
      destination, hdf5::create_dataset(parent, name, plan.type, plan.dims, creation, plan.growth), plan,
      std::move(chunk));
}

}  // namespace framepipe
