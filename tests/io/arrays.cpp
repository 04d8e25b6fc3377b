#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>

#include "io/array/bytes.hpp"
#include "io/array/chunk_cache.hpp"
#include "io/array/layout.hpp"

namespace framepipe {
namespace {

/// Where the layout's definition puts a point of the signal in the stored array.
Index stored_index(const ArrayLayout& layout, const Dims& dims, Shape point) {
  Index index = 0;
  Index stride = 1;
  for (std::size_t d = dims.size(); d-- > 0; stride *= dims[d]) {
    Index& rest = point[static_cast<Role>(layout.axes[d])];
    index += (layout.used[d].begin + rest % layout.used[d].size()) * stride;
    rest /= layout.used[d].size();
  }
  return index;
}

void check_box(const ArrayLayout& layout, const Dims& dims, const Box& box) {
  std::vector<Index> stored(static_cast<std::size_t>(product(dims)));
  std::iota(stored.begin(), stored.end(), 0);
  std::vector<Index> read(static_cast<std::size_t>(count(box)), -1);
  const Order order = Signal{.dimensions = layout.signal_dimensions()}.order();
  const View view = dense_view(read.data(), {Scalar::i64}, box, order);
  Index values = 0;
  for (const Slab& slab : layout.slabs(view)) {
    copy_overlap(dense_slab(reinterpret_cast<std::byte*>(stored.data()), sizeof(Index), dims), slab);
    values += slab.values();
  }
  std::vector<Index> wanted;
  const Tiling points(box, {1, 1, 1}, order);
  for (Index i = 0; i < points.size(); ++i) {
    wanted.push_back(
        stored_index(layout, dims, {points[i].frame.begin, points[i].vector.begin, points[i].sample.begin}));
  }
  CHECK(values == count(box));
  CHECK((read == wanted));
}

}  // namespace

TEST_CASE("any box maps onto any arrangement of roles") {
  const Dims dims{3, 4, 2, 5};
  for (int code = 0; code < 81; ++code) {
    std::vector<StoredRole> axes;
    for (int rest = code; axes.size() < dims.size(); rest /= 3) axes.push_back(static_cast<StoredRole>(rest % 3));
    CAPTURE(code);
    ArrayLayout layout(axes, dims);
    layout.used[1] = {code % 2, 4};
    const Shape shape = layout.shape();
    const Tiling tiles(whole(shape), {shape.frame / 3 + 1, shape.vector * 2 / 5 + 1, shape.sample * 3 / 7 + 1},
                       all_roles);
    for (Index i = 0; i < tiles.size(); ++i) check_box(layout, dims, tiles[i]);
  }
}

TEST_CASE("pieces of a slab respect the span and the gap") {
  const Slab array = dense_slab(nullptr, 2, {50, 30, 100});
  const Slab wanted = dense_slab(nullptr, 2, {40, 30, 10}, {5, 0, 20});
  for (const Index gap : {0, 180}) {
    const SlabGrid pieces = cut_by_storage(wanted, array, 20000, gap);
    Index values = 0;
    for (Index i = 0; i < pieces.size(); ++i) {
      values += pieces[i].values();
      CHECK(array.span_of(pieces[i]) <= (gap == 0 ? 20 : 20000));
    }
    CHECK(values == wanted.values());
    CHECK(pieces.size() == (gap == 0 ? 1200 : 14));
  }
}

TEST_CASE("unshuffle undoes shuffle at every item size") {
  std::vector<std::byte> original(1003);
  for (std::size_t i = 0; i < original.size(); ++i) original[i] = static_cast<std::byte>(i * 7 % 251);
  for (const Index item : {1, 2, 3, 4, 8, 16}) {
    std::vector<std::byte> shuffled(original.size());
    std::vector<std::byte> restored(original.size());
    shuffle(original.data(), shuffled.data(), std::ssize(original), item);
    unshuffle(shuffled.data(), restored.data(), std::ssize(original), item);
    CHECK((shuffled[1] == original[static_cast<std::size_t>(item)]));
    CHECK((restored == original));
  }
}

TEST_CASE("the chunk cache decodes once and drops the least recently used") {
  ChunkCache cache;
  cache.set_limit(25000);
  int decoded = 0;
  for (const Index chunk : {0, 1, 0, 2, 0}) cache.get({nullptr, chunk}, 10000, [&](std::byte*) { ++decoded; });
  CHECK(decoded == 3);
  CHECK(cache.contains({nullptr, 2}));
  CHECK_FALSE(cache.contains({nullptr, 1}));
}

}  // namespace framepipe
