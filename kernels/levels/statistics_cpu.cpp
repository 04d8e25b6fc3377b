#include <hwy/cache_control.h>

#include <algorithm>
#include <cstring>

#include "kernels/levels/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/levels/statistics_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

using namespace levels;

constexpr int row_lanes = 32;
constexpr int short_row = 2 * row_lanes;
constexpr int short_row_lanes = 16;
constexpr int column_lanes = 2048;
constexpr int rows_at_once = 4;

/// Independent sums side by side, member by member, so that a loop over them vectorises.
template <Kind K, class V, int Lanes>
struct SumLanes {
  HWY_ALIGN std::array<std::array<double, Lanes>, sizeof(Sums) / sizeof(double)> members;

  HWY_INLINE Sums get(int lane) const {
    Sums sums{};
    std::size_t member = 0;
    for_each_sum<K, V>([&](double Sums::*sum) { sums.*sum = members[member++][lane]; });
    return sums;
  }
  HWY_INLINE void set(int lane, const Sums& sums) {
    std::size_t member = 0;
    for_each_sum<K, V>([&](double Sums::*sum) { members[member++][lane] = sums.*sum; });
  }
};

template <Kind K, class V>
void gather_row(const V* __restrict row, Index length, double centre, Sums& total) {
  Index k = 0;
  Sums sums{};
  SumLanes<K, V, row_lanes> lanes;
  for (int lane = 0; lane < row_lanes; ++lane) lanes.set(lane, {});
  for (; k + row_lanes <= length; k += row_lanes) {
    const double t = static_cast<double>(k) - centre;
    prefetch_row(row + k + 512, row_lanes);
#pragma GCC unroll 1
    for (int lane = 0; lane < row_lanes; ++lane) {
      Sums own = lanes.get(lane);
      add<K>(own, row[k + lane], t + lane);
      lanes.set(lane, own);
    }
  }
  for (int lane = 0; lane < row_lanes; ++lane) merge<K, V>(sums, lanes.get(lane));
  for (; k < length; ++k) add<K>(sums, row[k], static_cast<double>(k) - centre);
  merge<K, V>(total, sums);
}

/// A short row cannot repay the merging of its lanes, so here each lane takes a row of its own.
/// The lanes fill across frames, which `copy_matrix` cannot do, so that frames of few vectors leave none idle.
template <Kind K, class V>
void gather_short_rows(const Lines<const V>& lines, double centre, State* states) {
  const Index all = lines.outer * lines.inner;
  const auto length = static_cast<int>(lines.length);
  HWY_ALIGN std::array<std::array<V, short_row_lanes>, short_row> points{};
  for (Index first = 0, o = 0, i = 0; first < all; first += short_row_lanes) {
    const auto width = static_cast<int>(std::min<Index>(short_row_lanes, all - first));
    for (int lane = 0; lane < width; ++lane) {
      const V* row = lines.line(o, i);
      prefetch_row(row + 512, length);
      for (int k = 0; k < length; ++k) points[k][lane] = row[k];
      if (++i == lines.inner) i = 0, ++o;
    }
    SumLanes<K, V, short_row_lanes> lanes;
    for (int lane = 0; lane < short_row_lanes; ++lane) lanes.set(lane, {});
    for (int k = 0; k < length; ++k) {
#pragma GCC unroll 1
      for (int lane = 0; lane < short_row_lanes; ++lane) {
        Sums own = lanes.get(lane);
        add<K>(own, points[k][lane], k - centre);
        lanes.set(lane, own);
      }
    }
    for (int lane = 0; lane < width; ++lane) merge<K, V>(states[first + lane].sums, lanes.get(lane));
  }
}

template <Kind K, int Rows, class V>
HWY_INLINE void add_rows(SumLanes<K, V, column_lanes>& lanes, const V* __restrict row, Index stride, int width,
                         double t) {
  for (int lane = 0; lane < width; ++lane) {
    Sums own = lanes.get(lane);
    for (int r = 0; r < Rows; ++r) add<K>(own, row[r * stride + lane], t + r);
    lanes.set(lane, own);
  }
}

template <Kind K, class V>
void gather_columns(const V* first, const Lines<const V>& lines, int width, double centre, State* states) {
  SumLanes<K, V, column_lanes> lanes;
  for (int lane = 0; lane < width; ++lane) lanes.set(lane, states[lane].sums);
  const Index stride = lines.point_stride;
  Index k = 0;
  for (; k + rows_at_once <= lines.length; k += rows_at_once) {
    for (int r = 0; r < rows_at_once; ++r) prefetch_if_short(first + (k + 4 * rows_at_once + r) * stride, width);
    add_rows<K, rows_at_once>(lanes, first + k * stride, stride, width, static_cast<double>(k) - centre);
  }
  for (; k < lines.length; ++k)
    add_rows<K, 1>(lanes, first + k * stride, stride, width, static_cast<double>(k) - centre);
  for (int lane = 0; lane < width; ++lane) states[lane].sums = lanes.get(lane);
}

/// The mean of float32 with nothing missing is the most common case, and needs neither masks nor counts.
void sum_row(const float* row, Index length, Sums& total) {
  const hn::ScalableTag<double> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const auto load = [&](Index k) { return hn::PromoteTo(d, hn::LoadU(hn::Rebind<float, decltype(d)>(), row + k)); };
  auto even = hn::Zero(d);
  auto odd = hn::Zero(d);
  Index k = 0;
  for (; k + 4 * lanes <= length; k += 4 * lanes) {
    prefetch_row(row + k + 1024, 4 * lanes);
    even = hn::Add(even, hn::Add(load(k), load(k + 2 * lanes)));
    odd = hn::Add(odd, hn::Add(load(k + lanes), load(k + 3 * lanes)));
  }
  for (; k + lanes <= length; k += lanes) even = hn::Add(even, load(k));
  double sum = hn::GetLane(hn::SumOfLanes(d, hn::Add(even, odd)));
  for (; k < length; ++k) sum += row[k];
  total.re += sum;
  total.n += static_cast<double>(length);
}

void sum_columns(const float* __restrict first, const Lines<const float>& lines, int width, State* states) {
  std::array<double, column_lanes> sums;
  std::fill_n(sums.begin(), width, 0);
  const Index stride = lines.point_stride;
  Index k = 0;
  for (; k + rows_at_once <= lines.length; k += rows_at_once) {
    const float* row = first + k * stride;
    for (int r = 0; r < rows_at_once; ++r) prefetch_if_short(row + (4 * rows_at_once + r) * stride, width);
    for (int lane = 0; lane < width; ++lane) {
      for (int r = 0; r < rows_at_once; ++r) sums[lane] += row[r * stride + lane];
    }
  }
  for (int lane = 0; lane < width; ++lane) {
    for (Index last = k; last < lines.length; ++last) sums[lane] += first[last * stride + lane];
    states[lane].sums.re += sums[lane];
    states[lane].sums.n += static_cast<double>(lines.length);
  }
}

/// Calls `f(outer, inner, width)` for each row, or for each group of adjacent columns.
template <class V, class F>
void for_each_group(const Lines<const V>& lines, const F& f) {
  const Index group = lines.rows() ? 1 : column_lanes;
  for (Index o = 0; o < lines.outer; ++o) {
    for (Index i = 0; i < lines.inner; i += group) f(o, i, static_cast<int>(std::min(group, lines.inner - i)));
  }
}

template <Kind K, class V>
void gather_lines(const Lines<const V>& lines, double centre, bool missing, State* states) {
  const bool plain_mean = K == Kind::mean && std::is_same_v<V, float> && !missing;
  if (lines.rows() && lines.length < short_row && !plain_mean) return gather_short_rows<K>(lines, centre, states);
  for_each_group(lines, [&](Index o, Index i, int width) {
    State* own = states + o * lines.inner + i;
    const V* first = lines.line(o, i);
    if constexpr (K == Kind::mean && std::is_same_v<V, float>) {
      if (!missing)
        return lines.rows() ? sum_row(first, lines.length, own->sums) : sum_columns(first, lines, width, own);
    }
    lines.rows() ? gather_row<K>(first, lines.length, centre, own->sums)
                 : gather_columns<K>(first, lines, width, centre, own);
  });
}

/// Sets `to[k] = value(k)`. With `stream`, whole cache lines go past the cache, which saves reading them first.
template <class V, class F>
HWY_INLINE void write_row(V* __restrict to, int values, bool stream, const F& value) {
  constexpr int batch = 512 / sizeof(V);
  const hn::ScalableTag<float> d;
  for (int k = 0; k < values;) {
    const auto misaligned = static_cast<int>(reinterpret_cast<std::uintptr_t>(to + k) % 64 / sizeof(V));
    const bool streams = stream && values - k >= 2 * batch;
    const int end = !streams ? values : misaligned != 0 ? k + 64 / static_cast<int>(sizeof(V)) - misaligned : k;
    for (int i = k; i < end; ++i) to[i] = value(i);
    for (k = end; streams && k + batch <= values; k += batch) {
      HWY_ALIGN std::array<V, batch> buffer;
      for (int i = 0; i < batch; ++i) buffer[i] = value(k + i);
      for (std::size_t word = 0; word < sizeof buffer / sizeof(float); word += hn::Lanes(d)) {
        auto words = hn::Zero(d);
        std::memcpy(&words, reinterpret_cast<const char*>(buffer.data()) + word * sizeof(float), sizeof words);
        hn::Stream(words, d, reinterpret_cast<float*>(to + k) + word);
      }
    }
  }
}

template <Kind K, class V>
HWY_INLINE Removal<K, V> removal_of(const Fit& fit) {
  auto removal = Removal<K, V>::from(fit);
  if constexpr (K == Kind::mean && std::is_same_v<V, Complex<float>>) {
    // Where GCC 12 takes both parts together it skips their rounding to float32, which leaves no low part.
    const volatile float re = removal.high.re;
    const volatile float im = removal.high.im;
    removal.low = make_value<V>(fit.re - re, fit.im - im);
  }
  return removal;
}

template <Kind K, class V>
void remove_from_row(const V* __restrict from, V* to, Index length, double centre, Removal<K, V> removal, bool stream) {
  // 32-bit counters, because converting 64-bit ones to double does not vectorise before AVX-512.
  constexpr Index stretch = 1 << 20;
  for (Index start = 0; start < length; start += stretch) {
    const double t = static_cast<double>(start) - centre;
    write_row(to + start, static_cast<int>(std::min(stretch, length - start)), stream,
              [=](int k) { return removal(from[start + k], t + k); });
  }
}

template <Kind K, class V>
void remove_from_short_rows(const Lines<const V>& in, const Lines<V>& out, double centre, const State* states) {
  const auto length = static_cast<int>(in.length);
  for (Index o = 0; o < in.outer; ++o) {
    for (Index i = 0; i < in.inner; ++i) {
      const auto removal = removal_of<K, V>(states[o * in.inner + i].fit);
      const V* __restrict from = in.line(o, i);
      V* __restrict to = out.line(o, i);
      for (int k = 0; k < length; ++k) to[k] = removal(from[k], k - centre);
    }
  }
}

/// The removals of neighbouring columns.
template <Kind K, class V>
struct RemovalLanes {
  std::array<Removal<K, V>, column_lanes> removals;
  void set(int lane, const Removal<K, V>& removal) { removals[lane] = removal; }
  HWY_INLINE Removal<K, V> get(int lane) const { return removals[lane]; }
};

/// Member by member, which spares the loop its shuffles.
template <class V>
struct RemovalLanes<Kind::mean, V> {
  std::array<V, column_lanes> high, low;
  void set(int lane, const Removal<Kind::mean, V>& removal) {
    high[lane] = removal.high;
    low[lane] = removal.low;
  }
  HWY_INLINE Removal<Kind::mean, V> get(int lane) const { return {high[lane], low[lane]}; }
};

template <Kind K, class V>
void remove_from_lines(const Lines<const V>& in, const Lines<V>& out, double centre, const State* states, bool stream) {
  if (in.rows() && in.length < short_row) return remove_from_short_rows<K>(in, out, centre, states);
  for_each_group(in, [&](Index o, Index i, int width) {
    const State* own = states + o * in.inner + i;
    if (in.rows()) {
      return remove_from_row(in.line(o, i), out.line(o, i), in.length, centre, removal_of<K, V>(own->fit), stream);
    }
    RemovalLanes<K, V> lanes;
    for (int lane = 0; lane < width; ++lane) lanes.set(lane, removal_of<K, V>(own[lane].fit));
    for (Index k = 0; k < in.length; ++k) {
      const V* __restrict from = in.line(o, i) + k * in.point_stride;
      V* to = out.line(o, i) + k * out.point_stride;
      prefetch_if_short(from + 16 * in.point_stride, width);
      prefetch_if_short(to + 16 * out.point_stride, width);
      const double t = static_cast<double>(k) - centre;
      write_row(to, width, stream, [&](int lane) { return lanes.get(lane)(from[lane], t); });
    }
  });
}

void gather_statistic(Kind kind, Role along, double centre, const View& in, bool missing, State* states) {
  with_value_type(in.type, [&]<class V>(V) {
    with_statistic(kind,
                   [&]<Kind K>(KindTag<K>) { gather_lines<K>(lines_of<const V>(in, along), centre, missing, states); });
  });
}

void remove_fits(Kind kind, Role along, double centre, const View& in, const View& out, const State* states,
                 bool stream) {
  with_value_type(in.type, [&]<class V>(V) {
    with_statistic(kind, [&]<Kind K>(KindTag<K>) {
      constexpr Kind same_removal = K == Kind::peak ? Kind::rms : K;
      remove_from_lines<same_removal>(lines_of<const V>(in, along), lines_of<V>(out, along), centre, states, stream);
    });
  });
  if (stream) hwy::FlushStream();
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe {

HWY_EXPORT(gather_statistic);
HWY_EXPORT(remove_fits);

void levels::gather_cpu(Kind kind, Role along, double centre, const View& in, bool missing, State* states) {
  HWY_DYNAMIC_DISPATCH(gather_statistic)(kind, along, centre, in, missing, states);
}

void levels::remove_cpu(Kind kind, Role along, double centre, const View& in, const View& out, const State* states,
                        bool stream) {
  HWY_DYNAMIC_DISPATCH(remove_fits)(kind, along, centre, in, out, states, stream);
}

}  // namespace framepipe
#endif
