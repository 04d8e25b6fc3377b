// NumPy's .npy, with the description that framepipe writes beside its own.
#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "io/array/permuted.hpp"
#include "io/drivers/array_input.hpp"
#include "io/drivers/driver.hpp"
#include "io/drivers/npy_header.hpp"
#include "io/sidecar.hpp"

namespace framepipe {
namespace {

/// It has NumPy's shape, of which the first dimension is the fastest in the file.
class FortranReader final : public ArrayReader {
 public:
  FortranReader(const OpenFile& file, const NpyHeader& header)
      : ArrayReader(facts_of(header)),
        stored_(plain_array({{header.shape.rbegin(), header.shape.rend()}, header.stored.type}, file, header.offset,
                            header.stored.swaps())) {}

  void read(const Slab& into) const override {
    const Slab reversed = permuted(into, fortran_order(into.rank));
    // Each tile is turned round in a core's cache. Its rows are no power of two apart, which would share cache sets.
    constexpr Index longest_row_bytes = 4096 + 64;
    Dims cell(into.rank);
    Index room = plain_piece_bytes / into.item_bytes;
    for (std::size_t d = into.rank; d-- > 0;) {
      // Whole cache lines of the target.
      const Index fitting = room > 32 ? room / 32 * 32 : std::max<Index>(room, 1);
      const Index most = d + 1 == into.rank ? longest_row_bytes / into.item_bytes : fitting;
      cell[d] = reversed[d].range.size() <= most ? reversed[d].range.end : most;
      room /= std::min(reversed[d].range.size(), most);
    }
    const SlabGrid tiles(reversed, cell);
    parallel_for(tiles.size(), [&](Index i) {
      const Buffer buffer(tiles[i].bytes());
      const Slab dense = tiles[i].packed(buffer.data());
      stored_->read(dense);
      copy_overlap(dense, reversed);
    });
  }

 private:
  /// To the planner, neighbours in the file are a chunk: reading one of them costs as much as reading all.
  static ArrayFacts facts_of(const NpyHeader& header) {
    Dims chunk(header.shape.size(), 1);
    chunk[0] = std::min(header.shape[0], plain_cheap_gap / header.stored.type.bytes());
    return {header.shape, header.stored.type, chunk, true};
  }

  ReaderPointer stored_;
};

ReaderPointer npy_array(const OpenFile& file, const NpyHeader& header) {
  if (header.fortran_order && product(header.shape) > std::ranges::max(header.shape)) {
    return std::make_unique<FortranReader>(file, header);
  }
  return plain_array({header.shape, header.stored.type}, file, header.offset, header.stored.swaps());
}

class NpyInput final : public ArrayInput {
 public:
  NpyInput(const std::string& path, const InputOptions& options) : ArrayInput(path, options) {
    const OpenFile file = context().files.open(path);
    const NpyHeader header = read_npy_header(file);
    claims::Description found(header.shape, 1, options);
    if (const Index rest = file.size() - header.offset - product(header.shape) * header.stored.type.bytes(); rest > 0) {
      found.notes.push_back(fmt::format("{} bytes follow the first array, and are not read", rest));
    }
    if (const std::optional<Sidecar> sidecar = read_sidecar(path, context().files)) {
      if (sidecar->shape != header.shape || sidecar->type != header.stored.type) {
        throw RunError(fmt::format("{}: {} describes another array ({}, {}). Remove it.", path, sidecar->path,
                                   to_string(sidecar->shape), name_of(sidecar->type)));
      }
      sidecar->describe(found);
    }
    found.settle();
    adopt("npy", "samples", npy_array(file, header), found);
  }
};

}  // namespace

const Driver& npy_driver() {
  static const Driver driver{.suffixes = {".npy"},
                             .probe = [](const Candidate& file) { return file.head.starts_with(npy_mark); },
                             .open = open_as<NpyInput>};
  return driver;
}

}  // namespace framepipe
