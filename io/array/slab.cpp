#include "io/array/slab.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace framepipe {
namespace {

/// One loop of a copy.
struct Walk {
  Index count = 1;
  Index from_stride = 0;
  Index to_stride = 0;
};

template <std::size_t Bytes>
void copy_items(const std::byte* from, std::byte* to, Walk walk) {
  for (Index i = 0; i < walk.count; ++i) std::memmove(to + i * walk.to_stride, from + i * walk.from_stride, Bytes);
}

void copy_runs(const std::byte* from, std::byte* to, Walk walk, Index run) {
  switch (run) {
    case 1: return copy_items<1>(from, to, walk);
    case 2: return copy_items<2>(from, to, walk);
    case 4: return copy_items<4>(from, to, walk);
    case 8: return copy_items<8>(from, to, walk);
    case 16: return copy_items<16>(from, to, walk);
    default: break;
  }
  for (Index i = 0; i < walk.count; ++i) {
    std::memmove(to + i * walk.to_stride, from + i * walk.from_stride, static_cast<std::size_t>(run));
  }
}

/// Transposes as many rows of 16 bytes as each has items, in registers. `Places` counts them.
template <class Item, std::size_t... Places>
void transpose_square(const std::byte* from, Index from_stride, std::byte* to, Index to_stride,
                      std::index_sequence<Places...> /*places*/) {
  constexpr std::size_t side = sizeof...(Places);
  struct Row {
    Item items [[gnu::vector_size(16)]];
  };
  std::array<Row, side> rows;
  (std::memcpy(&rows[Places], from + Index{Places} * from_stride, sizeof(Row)), ...);
  for (std::size_t round = 1; round < side; round *= 2) {
    const std::array<Row, side> before = rows;
    for (std::size_t i = 0; i < side / 2; ++i) {
      const auto upper = before[i].items;
      const auto lower = before[i + side / 2].items;
      rows[2 * i].items = __builtin_shufflevector(upper, lower, (Places / 2 + Places % 2 * side)...);
      rows[2 * i + 1].items = __builtin_shufflevector(upper, lower, (Places / 2 + Places % 2 * side + side / 2)...);
    }
  }
  (std::memcpy(to + Index{Places} * to_stride, &rows[Places], sizeof(Row)), ...);
}

/// Works in squares of cache lines, so that each line is used up while it is at hand.
template <class Item>
void transpose_band(const std::byte* from, std::byte* to, Walk rows, Walk columns) {
  constexpr Index bytes = sizeof(Item);
  constexpr Index side = 16 / bytes;
  constexpr Index line = 64 / bytes;
  const Index whole_rows = rows.count / side * side;
  const Index whole_columns = columns.count / side * side;
  const auto source = [&](Index row, Index column) { return from + row * rows.from_stride + column * bytes; };
  const auto target = [&](Index row, Index column) { return to + column * columns.to_stride + row * bytes; };
  for (Index left = 0; left < whole_columns; left += line) {
    const Index right = std::min(left + line, whole_columns);
    for (Index top = 0; top < whole_rows; top += line) {
      for (Index next = right; next < std::min(right + line, columns.count); ++next) {
        __builtin_prefetch(target(top, next), 1, 2);
      }
      for (Index column = left; column < right; column += side) {
        for (Index row = top; row < std::min(top + line, whole_rows); row += side) {
          transpose_square<Item>(source(row, column), rows.from_stride, target(row, column), columns.to_stride,
                                 std::make_index_sequence<side>());
        }
      }
    }
  }
  for (Index column = 0; column < columns.count; ++column) {
    const Index done = column < whole_columns ? whole_rows : 0;
    if (done == rows.count) continue;
    copy_items<bytes>(source(done, column), target(done, column), {rows.count - done, rows.from_stride, bytes});
  }
}

/// The items of a row are adjacent in `from`, and those of a column in `to`.
template <class Item>
void transpose_items(const std::byte* from, std::byte* to, Walk rows, Walk columns) {
  constexpr Index band = 512;
  for (Index top = 0; top < rows.count; top += band) {
    transpose_band<Item>(from + top * rows.from_stride, to + top * rows.to_stride,
                         {std::min(band, rows.count - top), rows.from_stride, rows.to_stride}, columns);
  }
}

/// `walks` lists the loops, innermost first.
void copy_nested(const std::byte* from, std::byte* to, const Walk* walks, std::size_t depth, Index run) {
  if (depth <= 1) return copy_runs(from, to, walks[0], run);
  const Walk& outer = walks[depth - 1];
  if (depth == 2 && outer.from_stride == run && walks[0].to_stride == run) {
    if (run == 2) return transpose_items<std::uint16_t>(from, to, walks[0], outer);
    if (run == 4) return transpose_items<std::uint32_t>(from, to, walks[0], outer);
    if (run == 8) return transpose_items<std::uint64_t>(from, to, walks[0], outer);
  }
  for (Index i = 0; i < outer.count; ++i) {
    copy_nested(from + i * outer.from_stride, to + i * outer.to_stride, walks, depth - 1, run);
  }
}

}  // namespace

Index product(const Dims& dims) {
  Index result = 1;
  for (const Index size : dims) result *= size;
  return result;
}

std::string to_string(const Dims& dims) {
  std::string text;
  for (const Index size : dims) text += (text.empty() ? "" : " x ") + std::to_string(size);
  return text.empty() ? "scalar" : text;
}

Dims Slab::corner() const {
  Dims result(rank);
  for (std::size_t d = 0; d < rank; ++d) result[d] = extents[d].range.begin;
  return result;
}

Dims Slab::dims() const {
  Dims result(rank);
  for (std::size_t d = 0; d < rank; ++d) result[d] = extents[d].range.size();
  return result;
}

Index Slab::values() const {
  Index result = 1;
  for (std::size_t d = 0; d < rank; ++d) result *= extents[d].range.size();
  return result;
}

bool Slab::dense() const {
  Index stride = item_bytes;
  for (std::size_t d = rank; d-- > 0;) {
    if (extents[d].range.size() > 1 && extents[d].stride != stride) return false;
    stride *= extents[d].range.size();
  }
  return true;
}

Slab Slab::packed(std::byte* memory) const {
  Slab result = *this;
  result.data = memory;
  Index stride = item_bytes;
  for (std::size_t d = rank; d-- > 0;) {
    result[d].stride = stride;
    stride *= extents[d].range.size();
  }
  return result;
}

Index Slab::offset_of(const Slab& part) const {
  Index offset = 0;
  for (std::size_t d = 0; d < rank; ++d) offset += (part[d].range.begin - extents[d].range.begin) * extents[d].stride;
  return offset;
}

Index Slab::span_of(const Slab& part) const {
  Index span = item_bytes;
  for (std::size_t d = 0; d < rank; ++d) span += (part[d].range.size() - 1) * extents[d].stride;
  return span;
}

Slab Slab::window(const Slab& part, std::byte* memory) const {
  Slab result = *this;
  result.data = memory;
  for (std::size_t d = 0; d < rank; ++d) result[d].range = part[d].range;
  return result;
}

void Slab::narrow(std::size_t dimension, Range range) {
  Extent& extent = extents[dimension];
  const Range kept = intersect(extent.range, range);
  if (data != nullptr && !kept.empty()) data += (kept.begin - extent.range.begin) * extent.stride;
  extent.range = kept;
}

Slab Slab::layer(Index index) const {
  Slab result{data + (index - extents[0].range.begin) * extents[0].stride, item_bytes, rank - 1};
  std::copy(extents.begin() + 1, extents.end(), result.extents.begin());
  return result;
}

Slab Slab::within(const Slab& other) const {
  Slab result = *this;
  for (std::size_t d = 0; d < rank; ++d) result.narrow(d, other[d].range);
  return result;
}

Slab dense_slab(std::byte* data, Index item_bytes, const Dims& dims, const Dims& corner) {
  Slab slab{nullptr, item_bytes, dims.size()};
  for (std::size_t d = 0; d < slab.rank; ++d) {
    const Index begin = corner.empty() ? 0 : corner[d];
    slab.extents.at(d).range = {begin, begin + dims[d]};
  }
  return slab.packed(data);
}

void copy_overlap(const Slab& from, const Slab& to) {
  const Slab target = to.within(from);
  if (target.values() == 0) return;
  std::array<Walk, max_rank + 1> walks{};
  std::size_t depth = 0;
  for (std::size_t d = to.rank; d-- > 0;) {
    const Walk walk{target[d].range.size(), from[d].stride, to[d].stride};
    if (walk.count == 1) continue;
    // Scattered writes cost more than scattered reads, so the loops follow the target.
    std::size_t place = depth++;
    for (; place > 0 && std::abs(walks[place - 1].to_stride) > std::abs(walk.to_stride); --place) {
      walks[place] = walks[place - 1];
    }
    walks[place] = walk;
  }
  Index run = to.item_bytes;
  const Walk* inner = walks.data();
  for (; depth > 0 && inner->from_stride == run && inner->to_stride == run; --depth) run *= inner++->count;
  copy_nested(from.data + from.offset_of(target), target.data, inner, depth, run);
}

void fill_slab(const Slab& slab, const std::byte* item) {
  std::array<std::byte, 16> value{};
  if (item != nullptr) std::memcpy(value.data(), item, static_cast<std::size_t>(slab.item_bytes));
  Slab same_everywhere = slab;
  same_everywhere.data = value.data();
  for (Slab::Extent& extent : same_everywhere.extents) extent.stride = 0;
  copy_overlap(same_everywhere, slab);
}

SlabGrid::SlabGrid(const Slab& slab, Dims cell) : slab_(slab), cell_(std::move(cell)), counts_(slab.rank) {
  for (std::size_t d = 0; d < slab.rank; ++d) {
    const Range range = slab[d].range;
    counts_[d] = range.empty() ? 0 : ceil_div(range.end, cell_[d]) - range.begin / cell_[d];
  }
}

Slab SlabGrid::operator[](Index number) const {
  Slab part = slab_;
  for (std::size_t d = slab_.rank; d-- > 0;) {
    if (counts_[d] == 1) continue;
    const Index begin = (slab_[d].range.begin / cell_[d] + number % counts_[d]) * cell_[d];
    part.narrow(d, {begin, begin + cell_[d]});
    number /= counts_[d];
  }
  return part;
}

Slab SlabGrid::cell_of(const Slab& part, std::byte* memory) const {
  Slab cell = part;
  for (std::size_t d = 0; d < part.rank; ++d) {
    const Index begin = part[d].range.begin / cell_[d] * cell_[d];
    cell[d].range = {begin, begin + cell_[d]};
  }
  return cell.packed(memory);
}

SlabGrid cut_by_storage(const Slab& slab, const Slab& array, Index span, Index gap) {
  Dims cell(slab.rank, 1);
  Index covered = slab.item_bytes;
  for (std::size_t d = slab.rank; d-- > 0;) {
    const Index count = slab[d].range.size();
    if (count == 1) continue;
    if (array[d].stride - covered > gap) break;
    const Index fitting = std::max<Index>(span - covered, 0) / array[d].stride + 1;
    cell[d] = fitting < count ? fitting : slab[d].range.end;
    if (fitting < count) break;
    covered += (count - 1) * array[d].stride;
  }
  return {slab, std::move(cell)};
}

}  // namespace framepipe
