// One array in another type or shape.
#include <algorithm>

#include "base/error.hpp"
#include "io/hdf5/storage/mapped.hpp"
#include "io/hdf5_library.hpp"

namespace framepipe {
namespace {

constexpr Index piece_bytes = Index{4} << 20;
constexpr Index cheap_gap = 3072;

ArrayFacts with_scalar(ArrayFacts facts, Scalar scalar) {
  facts.type.scalar = scalar;
  return facts;
}

class ConvertedReader final : public ArrayReader {
 public:
  ConvertedReader(SharedReader source, Scalar scalar)
      : ArrayReader(with_scalar(source->facts(), scalar)), source_(std::move(source)) {}

  void read(const Slab& into) const override {
    const Type from = source_->facts().type;
    const Index wider = std::max(from.bytes(), into.item_bytes);
    const SlabGrid pieces = cut_by_storage(into, into.packed(nullptr), piece_bytes / wider * into.item_bytes, 0);
    for (Index i = 0; i < pieces.size(); ++i) {
      const Slab piece = pieces[i];
      const Buffer numbers(piece.values() * wider);
      source_->read(dense_slab(numbers.data(), from.bytes(), piece.dims(), piece.corner()));
      convert_numbers(numbers.data(), piece.values() * from.parts(), from.scalar, facts().type.scalar);
      copy_overlap(piece.packed(numbers.data()), piece);
    }
  }

  ReaderPointer mask() const override { return source_->mask(); }

 private:
  SharedReader source_;
};

struct Runs {
  std::vector<Range> in_source;
  std::vector<Index> ends;  ///< In the gathered array.
};

class GatheredReader final : public ArrayReader {
 public:
  GatheredReader(SharedReader source, std::shared_ptr<const Runs> runs, const Dims& dims)
      : ArrayReader({.dims = dims,
                     .type = source->facts().type,
                     .compressed = source->facts().compressed,
                     .incomplete = source->facts().incomplete}),
        source_(std::move(source)),
        runs_(std::move(runs)) {}

  void read(const Slab& into) const override {
    const Slab array = dense_slab(nullptr, into.item_bytes, facts().dims);
    const SlabGrid pieces = cut_by_storage(into, array, piece_bytes, cheap_gap);
    for (Index i = 0; i < pieces.size(); ++i) {
      check_interrupt();
      const Slab piece = pieces[i];
      const Buffer buffer(array.span_of(piece));
      read_flat(array.offset_of(piece) / into.item_bytes, buffer);
      copy_overlap(array.window(piece, buffer.data()), piece);
    }
  }

  ReaderPointer mask() const override { return std::make_unique<GatheredReader>(source_->mask(), runs_, facts().dims); }

 private:
  void read_flat(Index first, const Buffer& into) const {
    const Index item_bytes = facts().type.bytes();
    const Index end = first + into.size() / item_bytes;
    for (Index next = first; next < end;) {
      const auto run_end = std::upper_bound(runs_->ends.begin(), runs_->ends.end(), next);
      const Index shift = runs_->in_source[static_cast<std::size_t>(run_end - runs_->ends.begin())].end - *run_end;
      Slab box = first_box({next + shift, std::min(end, *run_end) + shift}, source_->facts().dims, item_bytes);
      box.data = into.data() + (next - first) * item_bytes;
      source_->read(box);
      next += box.values();
    }
  }

  SharedReader source_;
  std::shared_ptr<const Runs> runs_;
};

}  // namespace

SharedReader convert_array(SharedReader source, Scalar scalar) {
  return source->facts().type.scalar == scalar ? source : std::make_shared<ConvertedReader>(std::move(source), scalar);
}

SharedReader gather_array(SharedReader source, std::vector<Range> runs, const Dims& dims) {
  auto table = std::make_shared<Runs>(Runs{std::move(runs)});
  for (Index end = 0; const Range run : table->in_source) table->ends.push_back(end += run.size());
  return std::make_shared<GatheredReader>(std::move(source), std::move(table), dims);
}

}  // namespace framepipe
