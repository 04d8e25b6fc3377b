#include "io/array/derived.hpp"

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "io/array/chunked.hpp"
#include "io/array/unwritten.hpp"

namespace framepipe {
namespace {

class DerivedReader final : public ArrayReader {
 public:
  DerivedReader(ArrayFacts facts, ReaderPointer stored, Derivation derive)
      : ArrayReader(std::move(facts)), stored_(std::move(stored)), derive_(std::move(derive)) {}

  void read(const Slab& into) const override { derive_(*stored_, into); }

 private:
  ReaderPointer stored_;
  Derivation derive_;
};

class CachedReader final : public ChunkedReader {
 public:
  CachedReader(ArrayFacts facts, ReaderPointer stored, ChunkCache& cache)
      : ChunkedReader(std::move(facts), cache), stored_(std::move(stored)) {}

 private:
  void decode(const Slab& chunk) const override { stored_->read(inside(chunk)); }

  void read_part(const Slab& chunk, const Slab& part) const override {
    part[0].range == inside(chunk)[0].range ? stored_->read(part) : ChunkedReader::read_part(chunk, part);
  }

  ReaderPointer stored_;
};

}  // namespace

ReaderPointer derived_array(ReaderPointer stored, Scalar scalar, Derivation read) {
  ArrayFacts facts = stored->facts();
  facts.type.scalar = scalar;
  return std::make_unique<DerivedReader>(std::move(facts), std::move(stored), std::move(read));
}

ReaderPointer widened_array(ReaderPointer stored, Scalar scalar) {
  if (stored->facts().type.scalar == scalar) return stored;
  return derived_array(std::move(stored), scalar, [scalar](const ArrayReader& narrow, const Slab& into) {
    read_as(narrow, narrow.facts().type.scalar, scalar, into);
  });
}

ReaderPointer cached_array(ReaderPointer stored, Dims chunk, ChunkCache& cache) {
  ArrayFacts facts = stored->facts();
  facts.chunk = std::move(chunk);
  facts.compressed = true;  // A part of a chunk then costs the planner as much as all of it.
  return std::make_unique<CachedReader>(std::move(facts), std::move(stored), cache);
}

void fill_by_pieces(const Slab& into, FunctionRef<void(const Slab&)> fill) {
  const SlabGrid pieces = cut_by_storage(into, into.packed(nullptr), plain_piece_bytes, 0);
  parallel_for(pieces.size(), [&](Index i) {
    check_interrupt();
    const Slab piece = pieces[i];
    if (piece.dense()) return fill(piece);
    const Buffer buffer(piece.bytes());
    fill(piece.packed(buffer.data()));
    copy_overlap(piece.packed(buffer.data()), piece);
  });
}

}  // namespace framepipe
