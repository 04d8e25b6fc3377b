// Fading means on the CPU, with one line in each SIMD lane. Rows go through a small transposed tile.
#include <algorithm>

#include "kernels/runtime/dispatch.hpp"
#include "kernels/scan/fading_means.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/scan/fading_means_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::scan::HWY_NAMESPACE {
namespace {

constexpr Index tile_points = 64;

/// The means of some lines, with each sum in an array of its own.
template <class T, Index lanes>
struct LaneMeans {
  using Rule = FadingMeans<T>;
  double sums[2][Rule::parts][lanes]{};

  HWY_INLINE typename Rule::Means get(Index lane) const {
    typename Rule::Means means{};
    for (int m = 0; m < 2; ++m) {
      for (int part = 0; part < Rule::parts; ++part) means.of[m].sums[part] = sums[m][part][lane];
    }
    return means;
  }
  HWY_INLINE void set(Index lane, const typename Rule::Means& means) {
    for (int m = 0; m < 2; ++m) {
      for (int part = 0; part < Rule::parts; ++part) sums[m][part][lane] = means.of[m].sums[part];
    }
  }
};

template <Index lanes, class T>
HWY_NOINLINE void scan_lines(const Job<FadingMeans<T>>& job, Range lines) {
  const FadingMeans<T> rule = job.rule;
  const Index in_stride = job.in.point_stride;
  const Index out_stride = job.out.point_stride;
  LaneMeans<T, lanes> all;
  const T* from[lanes];
  T* to[lanes];
  bool columns = true;
  for (Index lane = 0; lane < lanes; ++lane) {
    const Index line = std::min(lines.begin + lane, lines.end - 1);  // Spare lanes repeat the last line.
    all.set(lane, job.states[line].carry);
    from[lane] = job.in.line(line);
    to[lane] = job.out.data == nullptr ? nullptr : job.out.line(line);
    columns = columns && from[lane] - from[0] == lane && (to[0] == nullptr || to[lane] - to[0] == lane);
  }

  T tile[tile_points][lanes];
  for (Index start = 0; start < job.in.length; start += tile_points) {
    const Index points = std::min(tile_points, job.in.length - start);
    for (Index p = 0; columns && p < points; ++p) std::copy_n(from[0] + (start + p) * in_stride, lanes, tile[p]);
    for (Index lane = 0; !columns && lane < lanes; ++lane) {
      for (Index p = 0; p < points; ++p) tile[p][lane] = from[lane][(start + p) * in_stride];
    }
    for (Index p = 0; p < points; ++p) {
#pragma GCC unroll 1
      for (Index lane = 0; lane < lanes; ++lane) {
        const auto means = rule.advance(all.get(lane), {}, tile[p][lane]);
        all.set(lane, means);
        tile[p][lane] = rule.result(means, tile[p][lane]);
      }
    }
    if (to[0] == nullptr) continue;
    for (Index p = 0; columns && p < points; ++p) std::copy_n(tile[p], lanes, to[0] + (start + p) * out_stride);
    for (Index lane = 0; !columns && lane < lines.size(); ++lane) {
      for (Index p = 0; p < points; ++p) to[lane][(start + p) * out_stride] = tile[p][lane];
    }
  }
  for (Index lane = 0; lane < lines.size(); ++lane) job.states[lines.begin + lane].carry = all.get(lane);
}

template <class T>
void scan_block(const Job<FadingMeans<T>>& job) {
  constexpr Index lanes = 16;
  for (Index first = 0; first < job.in.count();) {
    const Index left = job.in.count() - first;
    const Range lines{first, first + (left < 4 ? 1 : std::min(left, lanes))};
    lines.size() == 1 ? scan_lines<1>(job, lines) : scan_lines<lanes>(job, lines);
    first = lines.end;
  }
}

}  // namespace
}  // namespace framepipe::scan::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe::scan {

template <class T>
void fade_on_cpu(const Job<FadingMeans<T>>& job) {
  FRAMEPIPE_DISPATCH(scan_block<T>)(job);
}
template void fade_on_cpu(const Job<FadingMeans<float>>&);
template void fade_on_cpu(const Job<FadingMeans<double>>&);

}  // namespace framepipe::scan
#endif
