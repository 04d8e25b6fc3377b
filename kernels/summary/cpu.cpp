#include <algorithm>
#include <vector>

#include "base/parallel.hpp"
#include "kernels/summary/maths.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/summary/cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

using namespace summing;

constexpr int most_lanes = 256;
constexpr int row_lanes = 16;

/// Summaries side by side, member by member, so that a loop over them vectorises.
template <bool Full, class V>
struct SummaryLanes {
  std::array<double, most_lanes> n, re, im, squares, lowest, highest;

  HWY_INLINE Summary get(int lane) const {
    return {n[lane],
            re[lane],
            is_complex<V> ? im[lane] : 0,
            Full ? squares[lane] : 0,
            has_extremes<Full, V> ? lowest[lane] : 0,
            has_extremes<Full, V> ? highest[lane] : 0};
  }
  HWY_INLINE void set(int lane, const Summary& summary) {
    n[lane] = summary.n;
    re[lane] = summary.re;
    if constexpr (is_complex<V>) im[lane] = summary.im;
    if constexpr (Full) squares[lane] = summary.squares;
    if constexpr (has_extremes<Full, V>) {
      lowest[lane] = summary.lowest;
      highest[lane] = summary.highest;
    }
  }

  /// Starts afresh with `rows` rows of `width` adjacent values.
  HWY_NOINLINE void sum(const V* __restrict first, Index rows, Index stride, int width) {
    for (int lane = 0; lane < width; ++lane) set(lane, {});
    for (Index row = 0; row < rows; ++row) {
      prefetch_row(first + (row + 8) * stride, width);
      for (int lane = 0; lane < width; ++lane) {
        Summary summary = get(lane);
        summary.add<Full>(first[row * stride + lane]);
        set(lane, summary);
      }
    }
  }
};

template <bool Full, class V>
void summarize_lines(const View& view, const Grouping& grouping, const Target& target) {
  const Lines<const V> in = lines_of<const V>(view, grouping.along);
  const Lines<V> out = lines_of<V>(target.summaries != nullptr ? view : target.means, grouping.along);
  const auto deliver = [&](Index o, Index i, Index group, const Summary& summary) {
    if (target.summaries == nullptr) {
      out.line(o, i)[(group - out.first) * out.point_stride] = summary.mean<V>();
      return;
    }
    Summary& known = target.summaries[(o * in.inner + i) * grouping.groups.size() + group - grouping.groups.begin];
    known = known.plus<V>(summary);
  };
  const bool columns = !in.rows() && in.inner_stride == 1;
  const Range groups = grouping.touched(in);
  SummaryLanes<Full, V> lanes;
  for (Index o = 0; o < in.outer; ++o) {
    for (Index i = 0; i < in.inner; i += columns ? most_lanes : 1) {
      for (Index group = groups.begin; group < groups.end; ++group) {
        const Range points = grouping.points(group, in);
        const V* first = in.line(o, i) + points.begin * in.point_stride;
        if (columns) {
          const auto width = static_cast<int>(std::min<Index>(most_lanes, in.inner - i));
          lanes.sum(first, points.size(), in.point_stride, width);
          for (int lane = 0; lane < width; ++lane) deliver(o, i + lane, group, lanes.get(lane));
          continue;
        }
        const Index rows = in.rows() && points.size() >= Index{4} * row_lanes ? points.size() / row_lanes : 0;
        Summary summary{};
        if (rows > 0) lanes.sum(first, rows, row_lanes, row_lanes);
        for (int lane = 0; rows > 0 && lane < row_lanes; ++lane) summary = summary.plus<V>(lanes.get(lane));
        for (Index k = rows * row_lanes; k < points.size(); ++k) summary.add<Full>(first[k * in.point_stride]);
        deliver(o, i, group, summary);
      }
    }
  }
}

void summarize_view(const View& in, const Grouping& grouping, const Target& target) {
  with_value_type(in.type, [&]<class V>(V) {
    target.full ? summarize_lines<true, V>(in, grouping, target) : summarize_lines<false, V>(in, grouping, target);
  });
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe {

HWY_EXPORT(summarize_view);

void summing::summarize_cpu(const View& in, const Grouping& grouping, const Target& target) {
  // Few long lines are shared out by stretches of points, each with summaries of its own.
  constexpr Index most_shares = 32;
  constexpr Index values_per_summary = 4096;
  const Range points = in.box[grouping.along];
  const Index entries = count(in.box) / std::max<Index>(points.size(), 1) * grouping.groups.size();
  const Index values_per_share = std::max(Index{1} << 18, entries * values_per_summary);
  const Index shares = std::min(count(in.box) / values_per_share, most_shares);
  if (target.summaries == nullptr || shares < 2) return HWY_DYNAMIC_DISPATCH(summarize_view)(in, grouping, target);

  const Index length = ceil_div(points.size(), shares);
  std::vector<Summary> partial(static_cast<std::size_t>(shares * entries));
  parallel_ranges(points.size(), length, [&](Range share) {
    Box part = in.box;
    part[grouping.along] = {points.begin + share.begin, points.begin + share.end};
    const Target own{partial.data() + share.begin / length * entries, target.full};
    HWY_DYNAMIC_DISPATCH(summarize_view)(in.slice(part), grouping, own);
  });
  for (Index i = 0; i < shares * entries; ++i) {
    Summary& total = target.summaries[i % entries];
    total = total.plus(partial[static_cast<std::size_t>(i)]);
  }
}

}  // namespace framepipe
#endif
