#include "io/hdf5/storage/selection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/hdf5/api.hpp"

namespace framepipe {
namespace {

using hdf5::check;
using hdf5::Node;

constexpr double largest_index = 0x1p56;
constexpr Index most_pieces = Index{1} << 22;

Stripe make_stripe(hsize_t start, hsize_t stride, hsize_t count, hsize_t block, const Node& blamed) {
  const bool endless = count == H5S_UNLIMITED || block == H5S_UNLIMITED;
  if (count == 1) {  // A run.
    count = block;
    stride = block = 1;
  }
  if (endless) count = 1;
  const double end = static_cast<double>(start) + static_cast<double>(count) * static_cast<double>(stride);
  if (block == 0 || block > stride || end > largest_index) blamed.fail("maps impossible indices. The file is damaged.");
  return {static_cast<Index>(start), endless ? 0 : static_cast<Index>(count * block), static_cast<Index>(stride),
          static_cast<Index>(block), endless};
}

Selection read_boxes(const hdf5::Handle& space, std::size_t rank, const Node& blamed) {
  const auto boxes = static_cast<std::size_t>(check(H5Sget_select_hyper_nblocks(space), blamed));
  require_few_pieces(static_cast<double>(boxes), blamed);
  std::vector<hsize_t> corners(2 * rank * boxes);
  check(H5Sget_select_hyper_blocklist(space, 0, boxes, corners.data()), blamed);
  Selection selection(boxes);
  for (std::size_t i = 0; i < boxes; ++i) {
    const hsize_t* first = &corners[2 * rank * i];
    for (std::size_t d = 0; d < rank; ++d) {
      selection[i].push_back(make_stripe(first[d], 1, 1, first[rank + d] - first[d] + 1, blamed));
    }
  }
  return selection;
}

void add_runs(const Pattern& pattern, const Dims& dims, std::vector<Range>& runs, const Node& blamed) {
  // Dimensions at the end that are selected whole only make the runs longer.
  std::size_t last = dims.size() - 1;
  Index inner = 1;
  for (; last > 0 && pattern[last].points == dims[last]; --last) inner *= dims[last];
  const Stripe& along = pattern[last];
  const Index length = along.end() - along.start == along.points ? along.points : along.block;
  Dims counts = points_of(pattern);
  counts.resize(last);
  require_few_pieces(static_cast<double>(std::ssize(runs) + product(counts) * ceil_div(along.points, length)), blamed);
  for (Index row = 0; row < product(counts); ++row) {
    Index offset = 0;
    Index stride = dims[last];
    Index rest = row;
    for (std::size_t d = last; d-- > 0; rest /= counts[d], stride *= dims[d])
      offset += pattern[d].at(rest % counts[d]) * stride;
    for (Index point = 0; point < along.points; point += length) {
      const Index begin = offset + along.at(point);
      runs.push_back({begin * inner, (begin + std::min(length, along.points - point)) * inner});
    }
  }
}

}  // namespace

Index Stripe::points_below(Index size) const {
  const Index reach = std::max<Index>(size - start, 0);
  return reach / stride * block + std::min(reach % stride, block);
}

Pattern whole_pattern(const Dims& dims) {
  Pattern pattern;
  for (const Index size : dims) pattern.push_back({0, size});
  return pattern;
}

Dims points_of(const Pattern& pattern) {
  Dims points;
  for (const Stripe& stripe : pattern) points.push_back(stripe.points);
  return points;
}

Index count_points(const Selection& selection) {
  Index points = 0;
  for (const Pattern& pattern : selection) points += product(points_of(pattern));
  return points;
}

Selection read_selection(const hdf5::Handle& space, const Dims& dims, const Node& blamed) {
  const hdf5::Lock lock;
  const H5S_sel_type kind = check(H5Sget_select_type(space), blamed);
  if (kind == H5S_SEL_NONE) return {};
  if (kind == H5S_SEL_ALL) return {whole_pattern(dims)};
  const auto rank = static_cast<std::size_t>(check(H5Sget_simple_extent_ndims(space), blamed));
  if (check(H5Sis_regular_hyperslab(space), blamed) == 0) return read_boxes(space, rank, blamed);
  std::array<hsize_t, H5S_MAX_RANK> start{};
  std::array<hsize_t, H5S_MAX_RANK> stride{};
  std::array<hsize_t, H5S_MAX_RANK> count{};
  std::array<hsize_t, H5S_MAX_RANK> block{};
  check(H5Sget_regular_hyperslab(space, start.data(), stride.data(), count.data(), block.data()), blamed);
  Pattern pattern;
  for (std::size_t d = 0; d < rank; ++d)
    pattern.push_back(make_stripe(start[d], stride[d], count[d], block[d], blamed));
  return {pattern};
}

Stripe* endless_stripe(Selection& selection) {
  for (Pattern& pattern : selection) {
    for (Stripe& stripe : pattern) {
      if (stripe.endless) return &stripe;
    }
  }
  return nullptr;
}

bool lies_within(const Selection& selection, const Dims& dims) {
  return std::all_of(selection.begin(), selection.end(), [&](const Pattern& pattern) {
    return std::equal(pattern.begin(), pattern.end(), dims.begin(), dims.end(),
                      [](const Stripe& stripe, Index size) { return stripe.end() <= size; });
  });
}

void require_few_pieces(double pieces, const Node& blamed) {
  if (pieces <= most_pieces) return;
  blamed.fail(fmt::format("maps its sources in over {} pieces. Make it a plain dataset with `h5repack -l CONTI`.",
                          most_pieces));
}

std::vector<Range> flat_runs(const Selection& selection, const Dims& dims, const Node& blamed) {
  std::vector<Range> runs;
  for (const Pattern& pattern : selection) add_runs(pattern, dims, runs, blamed);
  std::sort(runs.begin(), runs.end(), [](Range a, Range b) { return a.begin < b.begin; });
  return runs;
}

Slab first_box(Range run, const Dims& dims, Index item_bytes) {
  Dims corner(dims.size());
  Dims sizes(dims.size(), 1);
  Index stride = 1;
  bool growing = true;
  for (std::size_t d = dims.size(); d-- > 0; stride *= dims[d]) {
    corner[d] = run.begin / stride % dims[d];
    if (growing) sizes[d] = std::clamp<Index>(run.size() / stride, 1, dims[d] - corner[d]);
    growing = growing && sizes[d] == dims[d];
  }
  return dense_slab(nullptr, item_bytes, sizes, corner);
}

}  // namespace framepipe
