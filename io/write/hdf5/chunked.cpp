// Datasets that are compressed or can grow. Only storing a chunk takes HDF5's lock.
#include "io/hdf5/api.hpp"
#include "io/hdf5/create.hpp"
#include "io/hdf5/filters.hpp"
#include "io/write/chunked_writer.hpp"
#include "io/write/hdf5/array_writer.hpp"

namespace framepipe {
namespace {

using hdf5::check;
using hdf5::Node;

/// Fits HDF5's default chunk cache, and gives every core work from a block of a few MiB.
constexpr Index chunk_bytes = Index{512} << 10;

/// All bits set is a NaN in every floating-point type.
unsigned char fill_byte(const ArrayPlan& plan) { return plan.nan_until_written ? 0xff : 0; }

class DatasetWriter final : public ChunkedWriter {
 public:
  DatasetWriter(const Destination& destination, Node dataset, const ArrayPlan& plan, Dims chunk)
      : ChunkedWriter(dense_slab(nullptr, plan.item_bytes, plan.dims), std::move(chunk), fill_byte(plan)),
        container_(destination.container),
        dataset_(std::move(dataset)),
        compression_(plan.compression) {}

 private:
  void store(const Slab& chunk) const override {
    if (compression_ == Compression::none) return store_bytes(chunk, chunk.data, chunk.bytes());
    const Buffer encoded = encode_chunk(compression_, chunk.data, chunk.bytes(), chunk.item_bytes);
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
};

}  // namespace

std::unique_ptr<ArrayWriter> create_chunked(const Destination& destination, const Node& parent, const std::string& name,
                                            const ArrayPlan& plan) {
  const hdf5::Lock lock;
  Dims chunk = choose_chunk(plan.dims, plan.block, chunk_bytes / plan.item_bytes);
  const hdf5::Handle creation = hdf5::dataset_creation();
  check(H5Pset_chunk(creation, static_cast<int>(chunk.size()), hdf5::to_sizes(chunk).data()), parent, "write");
  if (plan.compression != Compression::none) hdf5::set_compression(creation, plan.compression, parent);
  if (plan.nan_until_written) {
    const std::vector<unsigned char> nan(static_cast<std::size_t>(plan.item_bytes), fill_byte(plan));
    check(H5Pset_fill_value(creation, plan.type, nan.data()), parent, "write");
  }
  return std::make_unique<DatasetWriter>(
      destination, hdf5::create_dataset(parent, name, plan.type, plan.dims, creation, plan.growth), plan,
      std::move(chunk));
}

}  // namespace framepipe
