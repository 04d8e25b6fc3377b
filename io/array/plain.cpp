// Arrays that lie in a file as they do in memory.
#include <algorithm>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "io/array/reader.hpp"

namespace framepipe {
namespace {

class PlainReader final : public ArrayReader {
 public:
  PlainReader(ArrayFacts facts, OpenFile file, Index offset, Dims strides, const Swaps& swaps)
      : ArrayReader(std::move(facts)),
        file_(std::move(file)),
        offset_(offset),
        strides_(std::move(strides)),
        swaps_(swaps) {}

  void read(const Slab& into) const override {
    Slab array = dense_slab(nullptr, into.item_bytes, facts().dims);
    for (std::size_t d = 0; d < strides_.size(); ++d) array[d].stride = strides_[d];
    read_plain(file_, offset_, array, swaps_, into);
  }

 private:
  OpenFile file_;
  Index offset_;
  Dims strides_;  ///< Empty if the array is dense.
  Swaps swaps_;
};

}  // namespace

ReaderPointer plain_array(ArrayFacts facts, OpenFile file, Index offset, const Swaps& swaps) {
  return strided_array(std::move(facts), std::move(file), offset, {}, swaps);
}

ReaderPointer strided_array(ArrayFacts facts, OpenFile file, Index offset, const Dims& strides, const Swaps& swaps) {
  return std::make_unique<PlainReader>(std::move(facts), std::move(file), offset, strides, swaps);
}

void read_plain(const OpenFile& file, Index offset, const Slab& array, const Swaps& swaps, const Slab& into) {
  const SlabGrid pieces = cut_by_storage(into, array, plain_piece_bytes, plain_cheap_gap);
  const Index piece_cost = array.span_of(pieces[pieces.size() / 2]) + plain_cheap_gap;
  parallel_ranges(pieces.size(), std::max<Index>(plain_piece_bytes / piece_cost, 1), [&](Range numbers) {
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

}  // namespace framepipe
