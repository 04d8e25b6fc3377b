#include "kernels/missing/missing.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "kernels/missing/maths.hpp"

namespace framepipe {
namespace {

constexpr Index values_per_task = Index{1} << 17;

Index count_marked(const View& stored, const MissingMarks& marks) {
  if (is_integer(stored.type.scalar) && !marks.any()) return 0;
  const Tiling tiles(stored.box, run_shape(stored.shape(), stored.order, values_per_task), stored.order);
  std::atomic<Index> marked{0};
  parallel_for(tiles.size(), [&](Index i) { marked += gaps::count_marked_cpu(stored.slice(tiles[i]), marks); });
  return marked;
}

}  // namespace

Index count_missing(const View& stored, const Decoding& decoding, const Shape& array) {
  const MissingMarks marks = decoding.marks(stored.type.scalar);
  const Index marked = count_marked(stored, marks);
  if (decoding.lengths.empty()) return marked;
  const Index per_frame = static_cast<Index>(decoding.lengths.size()) > array.vector ? array.vector : 0;
  Index beyond = 0;
  for (Index f = stored.box.frame.begin; f < stored.box.frame.end; ++f) {
    for (Index v = stored.box.vector.begin; v < stored.box.vector.end; ++v) {
      const Index length = decoding.lengths[static_cast<std::size_t>(f * per_frame + v)];
      const Box tail{{f, f + 1}, {v, v + 1}, intersect(stored.box.sample, {length, array.sample})};
      if (tail.sample.empty()) continue;
      beyond += tail.sample.size() - (marked > 0 ? count_marked(stored.slice(tail), marks) : 0);
    }
  }
  return marked + beyond;
}

bool zero_missing(Context& context, const View& in, const View& out) {
  int found = 0;
  int* flag = context.scratch<int>(1);
  context.fill_bytes(flag, 0, sizeof found);
  FRAMEPIPE_ON_BACKEND(context, gaps::zero_cpu(in, out, flag), gaps::zero_gpu(context, in, out, flag));
  context.download(&found, flag, sizeof found);
  return found != 0;
}

void restore_missing(Context& context, const View& in, const View& out, Role role, Operation::Ratio ratio) {
  FRAMEPIPE_ON_BACKEND(context, gaps::restore_cpu(in, out, role, ratio),
                       gaps::restore_gpu(context, in, out, role, ratio));
}

}  // namespace framepipe
