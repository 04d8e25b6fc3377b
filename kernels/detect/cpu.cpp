#include <algorithm>
#include <vector>

#include "base/parallel.hpp"
#include "kernels/detect/hits.hpp"
#include "kernels/runtime/dispatch.hpp"
#include "kernels/runtime/line_loops.hpp"
#include "kernels/runtime/values.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/detect/cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

/// Whether any of `rows` rows of `Hit::size` adjacent values has one above the threshold.
template <class T>
HWY_INLINE bool any_above(const T* values, Index rows, Index stride, T threshold) {
  const hn::CappedTag<T, Hit<T>::size> d;
  auto found = hn::FirstN(d, 0);
  for (Index row = 0; row < rows; ++row) {
    for (std::size_t i = 0; i < Hit<T>::size; i += hn::Lanes(d)) {
      found = hn::Or(found, hn::Gt(hn::LoadU(d, values + row * stride + i), hn::Set(d, threshold)));
    }
  }
  return !hn::AllFalse(d, found);
}

template <class T>
HWY_NOINLINE void report_piece(const Lines<const T>& in, Index outer, Index inner, Index start, Levels<T> levels,
                               HitSink<T> sink) {
  constexpr Index size = Hit<T>::size;
  const auto at = [&](Index point) { return point_of(in, outer, inner, point); };
  Hit<T> hit{outer * in.inner + inner, start, {}, 0, 0};
  bool found = (start == 0 && at(0) > levels.off) || (start + size >= in.length && at(in.length - 1) > levels.off);
  for (Index j = 0; j < size; ++j) {
    hit.values[j] = start + j < in.length ? at(start + j) : missing_value<T>();
    found |= hit.values[j] > levels.threshold;
  }
  if (!found) return;
  if (levels.differ() && hit.looks_back(levels, in.length)) {
    for (Index i = start - 1; i >= 0 && levels.between(at(i)); --i) ++hit.between_before;
  }
  if (levels.differ() && hit.looks_on(levels)) {
    for (Index i = start + size; i < in.length && levels.between(at(i)); ++i) ++hit.between_after;
  }
  sink(hit);
}

/// The roles of `part` stand for the lines' outer number, their inner number and their points.
template <class T>
void find_hits(const Lines<const T>& in, const Box& part, Levels<T> levels, HitSink<T> sink) {
  constexpr Index size = Hit<T>::size;
  const T threshold = levels.threshold;
  const auto report = [&](Index outer, Index inner, Index start) {
    report_piece(in, outer, inner, start, levels, sink);
  };
  const auto is_end = [&](Index start) { return levels.differ() && (start == 0 || start + size >= in.length); };
  const auto [outers, inners, points] = part;
  for (Index outer = outers.begin; outer < outers.end; ++outer) {
    for (Index inner = inners.begin; inner < inners.end && in.rows(); ++inner) {
      const T* row = in.line(outer, inner);
      for (Index start = points.begin; start < points.end; start += size) {
        if (start + size > in.length || is_end(start) || any_above(row + start, 1, 0, threshold))
          report(outer, inner, start);
      }
    }
    for (Index start = points.begin; start < points.end && !in.rows(); start += size) {
      const Index rows = std::min(size, in.length - start);
      for (Index first = inners.begin; first < inners.end; first += size) {
        const bool adjacent = in.inner_stride == 1 && first + size <= inners.end && !is_end(start);
        if (adjacent && !any_above(&point_of(in, outer, first, start), rows, in.point_stride, threshold)) continue;
        for (Index inner = first; inner < std::min(first + size, inners.end); ++inner) report(outer, inner, start);
      }
    }
  }
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe {

template <class T>
void find_hits_on_cpu(const Lines<const T>& in, Levels<T> levels, HitSink<T> sink) {
  // The threads search a few parts at a time, which bounds the hits that wait for the sink.
  constexpr Index values_per_part = 1 << 16;
  constexpr Index parts_at_once = 16;
  const auto search = FRAMEPIPE_DISPATCH(find_hits<T>);
  const Shape all{in.outer, in.inner, in.length};
  if (threads_at_hand() == 1 || count(all) <= values_per_part) return search(in, whole(all), levels, sink);

  const Order order = in.rows() ? all_roles : Order{Role::frame, Role::sample, Role::vector};
  Shape pieces = all;
  pieces.sample = ceil_div(in.length, Hit<T>::size);
  Shape part = run_shape(pieces, order, values_per_part / Hit<T>::size);
  part.sample *= Hit<T>::size;
  const Tiling parts(whole(all), part, order);
  std::array<std::vector<Hit<T>>, parts_at_once> found;
  for (Index first = 0; first < parts.size(); first += parts_at_once) {
    parallel_for(std::min(parts_at_once, parts.size() - first), [&](Index i) {
      search(in, parts[first + i], levels,
             [&](const Hit<T>& hit) { found.at(static_cast<std::size_t>(i)).push_back(hit); });
    });
    for (std::vector<Hit<T>>& hits : found) {
      for (const Hit<T>& hit : hits) sink(hit);
      hits.clear();
    }
  }
}

template void find_hits_on_cpu(const Lines<const float>&, Levels<float>, HitSink<float>);
template void find_hits_on_cpu(const Lines<const double>&, Levels<double>, HitSink<double>);

}  // namespace framepipe
#endif
