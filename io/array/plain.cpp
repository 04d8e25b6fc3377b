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

void read_piece(const OpenFile& file, Index offset, const Slab& array, const Swaps& swaps, Slab piece) {
  const auto read_through = [&](const Slab& part, std::byte* memory) {
    const Index span = array.span_of(part);
    file.read_at(offset + array.offset_of(part), memory, span);
    swaps.apply(memory, span);
    if (memory != part.data || span != part.bytes()) copy_overlap(array.window(part, memory), part);
  };
  // Closing small gaps within the target costs a third of a copy from a buffer, since it is in cache by then. The last
  // rows must wait, as their place holds the gaps.
  while (piece.dense()) {
    const Index surplus = array.span_of(piece) - piece.bytes();
    if (surplus == 0) return read_through(piece, piece.data);
    if (surplus > piece.bytes() || piece.bytes() < 8 * plain_cheap_gap) break;
    std::size_t outer = 0;
    while (piece[outer].range.size() == 1) ++outer;
    const Range rows = piece[outer].range;
    const Index fitting_end = rows.end - ceil_div(surplus, array[outer].stride);
    if (fitting_end <= rows.begin) break;
    Slab front = piece;
    front.narrow(outer, {rows.begin, fitting_end});
    read_through(front, front.data);
    piece.narrow(outer, {fitting_end, rows.end});
  }
  const Buffer buffer(array.span_of(piece));
  read_through(piece, buffer.data());
}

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
    for (Index i = numbers.begin; i < numbers.end; ++i) read_piece(file, offset, array, swaps, pieces[i]);
  });
}

}  // namespace framepipe
