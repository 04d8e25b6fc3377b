// Reads variable-length datasets as arrays with one more dimension, padded with zeros.
#include <algorithm>

#include "base/error.hpp"
#include "io/hdf5/api.hpp"
#include "io/hdf5/storage/storage.hpp"

namespace framepipe {
namespace {

using hdf5::Node;

constexpr Index batch_bytes = Index{4} << 20;
constexpr Index most_rows = Index{1} << 26;

/// HDF5 only reads rows whole. Calls `use` with the position and content of each row in the box of `rows`.
void read_rows(const Node& dataset, const hdf5::StoredType& type, const Slab& rows,
               FunctionRef<void(const Slab&, const hvl_t&)> use) {
  check_interrupt();
  const hdf5::Lock lock;
  hdf5::Values content(hdf5::own(H5Tvlen_create(type.memory), dataset), rows.values());
  const hdf5::Handle selection = hdf5::select_box(dataset, rows.corner(), rows.dims());
  const hdf5::Handle memory = hdf5::make_space(rows.dims());
  hdf5::read_values(dataset, content.type(), content.data(), memory, selection);
  const SlabGrid each(rows, Dims(rows.rank, 1));
  for (Index i = 0; i < each.size(); ++i) use(each[i], *reinterpret_cast<const hvl_t*>(content.at(i)));
}

/// Cuts `rows` into batches of at most `count`.
SlabGrid batches_of(const Slab& rows, Index count) {
  return cut_by_storage(rows, rows.packed(nullptr), count * rows.item_bytes, 0);
}

ArrayFacts measure(const Node& dataset, const hdf5::StoredType& type) {
  ArrayFacts facts{dataset.dims(), type.type};
  if (product(facts.dims) > most_rows) dataset.fail("has over 2^26 variable-length rows. Store it as a plain array.");
  facts.lengths.resize(static_cast<std::size_t>(product(facts.dims)));
  Index longest = 0;
  if (!facts.lengths.empty()) {
    const Slab rows = dense_slab(reinterpret_cast<std::byte*>(facts.lengths.data()), sizeof(Index), facts.dims);
    const auto note = [&](const Slab& place, const hvl_t& row) {
      longest = std::max(longest, *reinterpret_cast<Index*>(place.data) = static_cast<Index>(row.len));
    };
    read_rows(dataset, type, batches_of(rows, 1)[0], note);
    const SlabGrid batches = batches_of(rows, std::min<Index>(batch_bytes / (longest * type.type.bytes() + 1), 64));
    for (Index i = 0; i < batches.size(); ++i) read_rows(dataset, type, batches[i], note);
  }
  facts.chunk = Dims(facts.dims.size(), 1);
  facts.chunk.push_back(longest);
  facts.dims.push_back(longest);
  facts.compressed = true;
  return facts;
}

class RaggedReader final : public ArrayReader {
 public:
  RaggedReader(const Node& dataset, const hdf5::StoredType& type)
      : ArrayReader(measure(dataset, type)), dataset_(dataset), type_(type) {}

  void read(const Slab& into) const override {
    fill_slab(into);
    Slab rows = into;
    const Slab::Extent along = into[--rows.rank];
    const SlabGrid batches = batches_of(rows, batch_bytes / (facts().dims.back() * into.item_bytes + 64));
    for (Index i = 0; i < batches.size(); ++i) {
      read_rows(dataset_, type_, batches[i], [&](const Slab& place, const hvl_t& row) {
        const Slab stored = dense_slab(static_cast<std::byte*>(row.p), into.item_bytes, {static_cast<Index>(row.len)});
        type_.swaps.apply(stored.data, stored.bytes());
        copy_overlap(stored, {place.data, into.item_bytes, 1, {along}});
      });
    }
  }

 private:
  Node dataset_;
  hdf5::StoredType type_;
};

}  // namespace

ReaderPointer open_ragged(const Node& dataset, const hdf5::StoredType& type) {
  return std::make_unique<RaggedReader>(dataset, type);
}

}  // namespace framepipe
