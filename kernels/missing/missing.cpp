#include "kernels/missing/missing.hpp"

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "base/parallel.hpp"
#include "kernels/missing/kernels.hpp"
#include "kernels/runtime/walk.hpp"

namespace framepipe {
namespace {

constexpr Index values_per_task = Index{1} << 17;

void for_each_piece(const View& stored, FunctionRef<void(const View&)> task) {
  const Tiling pieces(stored.box, run_shape(stored.shape(), stored.order, values_per_task), stored.order);
  parallel_for(pieces.size(), [&](Index i) { task(stored.slice(pieces[i])); });
}

View vectors_of(const View& view, Range vectors) { return view.slice(with_range(view.box, Role::vector, vectors)); }

/// Halves a piece with `marked` values, while it is in cache, until the vectors that hold them are found.
void add_suspects(const View& piece, Index marked, const MissingMarks& marks, Suspects& suspects) {
  if (marked == 0) return;
  const Range vectors = piece.box.vector;
  const Index per_vector = count(piece.box) / vectors.size();
  const bool everywhere = marked == count(piece.box) || (marked >= vectors.size() && marked % per_vector != 0);
  if (vectors.size() == 1 || everywhere) return suspects.add(vectors);
  const Index middle = vectors.begin + vectors.size() / 2;
  const View first = vectors_of(piece, {vectors.begin, middle});
  const Index in_first = gaps::count_marked_cpu(first, marks);
  add_suspects(first, in_first, marks, suspects);
  add_suspects(vectors_of(piece, {middle, vectors.end}), marked - in_first, marks, suspects);
}

MissingValues find_marked(const View& stored, const MissingMarks& marks) {
  MissingValues found;
  if (is_integer(stored.type.scalar) && !marks.any()) return found;
  std::mutex mutex;
  for_each_piece(stored, [&](const View& piece) {
    const Index marked = gaps::count_marked_cpu(piece, marks);
    if (marked == 0) return;
    Suspects suspects;
    add_suspects(piece, marked, marks, suspects);
    const std::lock_guard lock(mutex);
    found.count += marked;
    found.suspects.add(suspects);
  });
  return found;
}

/// Works on the bits, which serves float16 too: those of infinity are the exponent's, and all ones are a NaN.
template <class Bits, int Parts>
bool mark_infinities_as(const View& piece, Bits infinity) {
  constexpr auto all_ones = static_cast<Bits>(~Bits{0});
  const auto size_of = [](Bits part) { return static_cast<Bits>(part & (all_ones >> 1U)); };
  const Walk walk = merged(walk_of(piece, piece));
  int found = 0;
  for (Index row = 0; row < walk.rows(); ++row) {
    auto* values = walk.out_at<std::array<Bits, Parts>>(row / walk.size[1], row % walk.size[1]);
    for (Index k = 0; k < walk.size[2]; ++k) {
      std::array<Bits, Parts>& value = values[k * walk.out_stride[2]];
      const Bits size = std::max(size_of(value.front()), size_of(value.back()));
      found |= int{size == infinity};
      if (size >= infinity) value.fill(all_ones);
    }
  }
  return found != 0;
}

template <int Parts>
bool mark_infinities_in(const View& piece) {
  switch (piece.type.scalar) {
    case Scalar::f16: return mark_infinities_as<std::uint16_t, Parts>(piece, 0x7c00);
    case Scalar::f32: return mark_infinities_as<std::uint32_t, Parts>(piece, 0x7f80'0000);
    default: return mark_infinities_as<std::uint64_t, Parts>(piece, 0x7ff0'0000'0000'0000);
  }
}

}  // namespace

MissingValues find_missing(const View& stored, const Decoding& decoding, const Shape& array) {
  if (count(stored.box) == 0) return {};
  const MissingMarks marks = decoding.marks(stored.type.scalar);
  MissingValues found = find_marked(stored, marks);
  if (decoding.lengths.empty()) return found;
  const bool any_marked = found.count > 0;
  const Index per_frame = std::ssize(decoding.lengths) > array.vector ? array.vector : 0;
  for (Index f = stored.box.frame.begin; f < stored.box.frame.end; ++f) {
    for (Index v = stored.box.vector.begin; v < stored.box.vector.end; ++v) {
      const Index length = decoding.lengths[static_cast<std::size_t>(f * per_frame + v)];
      const Box tail{{f, f + 1}, {v, v + 1}, intersect(stored.box.sample, {length, array.sample})};
      if (tail.sample.empty()) continue;
      found.count += tail.sample.size() - (any_marked ? find_marked(stored.slice(tail), marks).count : 0);
      found.suspects.add(tail.vector);
    }
  }
  return found;
}

bool mark_infinities(const View& stored, const Suspects& suspects) {
  if (is_integer(stored.type.scalar)) return false;
  std::atomic<bool> found{false};
  for (const Range vectors : suspects.ranges()) {
    for_each_piece(vectors_of(stored, vectors), [&](const View& piece) {
      if (piece.type.complex ? mark_infinities_in<2>(piece) : mark_infinities_in<1>(piece)) found = true;
    });
  }
  return found;
}

}  // namespace framepipe
