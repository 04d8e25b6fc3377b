#include <algorithm>
#include <array>

#include "kernels/resample/forms.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/resample/cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/strands/cpu-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

template <class T>
constexpr auto lanes_of = static_cast<Index>(hn::MaxLanes(hn::ScalableTag<T>{}));

/// Two vectors of strands times four outputs are enough independent sums to keep the multipliers busy.
constexpr int band_vectors = 2;
template <class T>
constexpr Index band_lanes = band_vectors* lanes_of<T>;

/// Adds one point of `band_lanes` strands to the sums of a group of outputs.
template <class T, class V>
HWY_INLINE void weigh_point(const T* point, const T* weights, V* sums) {
  const hn::ScalableTag<T> d;
  const auto left = hn::LoadU(d, point);
  const auto right = hn::LoadU(d, point + lanes_of<T>);
  for (std::size_t row = 0; row < cpu_band_rows; ++row) {
    const auto weight = hn::Set(d, weights[row]);
    sums[2 * row] = hn::MulAdd(weight, left, sums[2 * row]);
    sums[2 * row + 1] = hn::MulAdd(weight, right, sums[2 * row + 1]);
  }
}

/// Weighs `count` packed points into one group of packed outputs.
template <class T>
HWY_INLINE void weigh_group(const T* points, const T* weights, Index count, bool add, T* outputs) {
  const hn::ScalableTag<T> d;
  std::array<hn::Vec<decltype(d)>, cpu_band_rows * band_vectors> sums;
  for (auto& sum : sums) sum = hn::Zero(d);
  for (Index i = 0; i < count; ++i, points += band_lanes<T>, weights += cpu_band_rows) {
    weigh_point(points, weights, sums.data());
  }
  for (const auto& sum : sums) {
    hn::Store(add ? hn::Add(sum, hn::Load(d, outputs)) : sum, d, outputs);
    outputs += lanes_of<T>;
  }
}

/// Each lane takes one segment of one line.
template <class T>
class BandFilter {
 public:
  BandFilter(Context& context, const BandJob<T>& job)
      : job_(job),
        segments_(job.band, {job.out.first, job.out.first + job.out.length}, job.in.count(), lanes),
        points_(context.scratch<T>(cpu_piece * lanes)),
        outputs_(context.scratch<T>(cpu_piece * lanes)) {
    std::fill_n(points_, cpu_piece * lanes, T{0});  // Idle lanes are computed too.
  }

  void run() {
    // Runs overlap by nearly a window, and each packs its points anew.
    const Index run_points = std::max(cpu_piece, 8 * job_.band.window);
    const Index run_groups = job_.band.groups_within(run_points, cpu_piece / cpu_band_rows);
    const Index runs = ceil_div(segments_.groups, run_groups);
    const Index bundles = ceil_div(job_.in.count() * segments_.count, lanes);
    const bool rows = job_.in.rows();
    for (Index step = 0; step < runs * bundles; ++step) {
      const Index first = (rows ? step % runs : step / bundles) * run_groups;
      const Index end = std::min(first + run_groups, segments_.groups);
      choose_strands((rows ? step / runs : step % bundles) * lanes);
      filter({segments_.first_group + first, segments_.first_group + end});
    }
  }

 private:
  static constexpr Index lanes = band_lanes<T>;
  static_assert(lanes <= cpu_most_lanes);

  /// Their points are numbered as those of a line's first segment are in the whole line.
  void choose_strands(Index first) {
    const Index lines = job_.in.count();
    active_ = static_cast<std::size_t>(std::min(lanes, lines * segments_.count - first));
    Index line = first % lines;
    Index skipped = first / lines * segments_.groups * cpu_band_rows;
    for (std::size_t lane = 0; lane < active_; ++lane) {
      const Index skipped_inputs = skipped == 0 ? 0 : skipped * job_.band.down / job_.band.up;
      sources_[lane] = {job_.in.line(line), skipped_inputs - job_.in.first, {0, job_.in.length}};
      targets_[lane] = {job_.out.line(line), skipped - job_.out.first, {0, job_.out.length}};
      if (++line == lines) {
        line = 0;
        skipped += segments_.groups * cpu_band_rows;
      }
    }
  }

  void filter(Range groups) {
    const BandLayout& band = job_.band;
    const Index last = (job_.in.length - 1) * job_.in.point_stride;
    const auto outside = [&](const T* line, Index point) { return job_.hold_ends ? line[point < 0 ? 0 : last] : T{0}; };
    const Range needed{band.window_start(groups.begin), band.window_start(groups.end - 1) + band.window};
    Index unfinished = groups.begin;
    for (Index begin = needed.begin; begin < needed.end; begin += cpu_piece) {
      const Range piece{begin, std::min(begin + cpu_piece, needed.end)};
      gather_strands<T>({sources_.data(), active_}, job_.in.point_stride, piece, points_, lanes, outside);
      while (band.window_start(unfinished) + band.window <= begin) ++unfinished;
      Index phase = unfinished % band.period;
      for (Index group = unfinished; group < groups.end; ++group) {
        const Index start = band.window_start(group);
        if (start >= piece.end) break;
        const Range part = intersect(piece, {start, start + band.window});
        weigh_group(points_ + (part.begin - begin) * lanes,
                    job_.weights + (phase * band.window + part.begin - start) * cpu_band_rows, part.size(),
                    start < begin, outputs_ + (group - groups.begin) * cpu_band_rows * lanes);
        if (++phase == band.period) phase = 0;
      }
    }
    scatter_strands<T>({targets_.data(), active_}, job_.out.point_stride,
                       {groups.begin * cpu_band_rows, groups.end * cpu_band_rows}, outputs_, lanes);
  }

  const BandJob<T>& job_;
  BandSegments segments_;
  T* points_;
  T* outputs_;
  std::array<Strand<const T>, lanes> sources_{};
  std::array<Strand<T>, lanes> targets_{};
  std::size_t active_ = 0;
};

/// With more rows than this in a window, packing them pays.
constexpr Index widest_unpacked_window = 16;

template <class T>
bool suits_unpacked(const BandJob<T>& job) {
  return job.band.window <= widest_unpacked_window && job.in.inner >= 4 * band_lanes<T> &&
         job.in.inner == job.out.inner && job.in.inner_stride == 1 && job.out.inner_stride == 1;
}

/// One group of outputs of some adjacent columns, at least `band_lanes` of them, from where the points lie.
template <class T>
void weigh_columns(const BandJob<T>& job, Index outer, Range columns, Index group) {
  const hn::ScalableTag<T> d;
  const BandLayout& band = job.band;
  const Index start = band.window_start(group) - job.in.first;
  const Range window{start, start + band.window};
  const Range points = job.hold_ends ? window : intersect(window, {0, job.in.length});
  const Index count = points.empty() ? 0 : points.size();
  const T* weights = job.weights + (group % band.period * band.window + points.begin - start) * cpu_band_rows;
  std::array<const T*, widest_unpacked_window> from{};
  for (Index i = 0; i < count; ++i) {
    from[i] = job.in.line(outer, 0) + std::clamp<Index>(points.begin + i, 0, job.in.length - 1) * job.in.point_stride;
  }
  std::array<T*, cpu_band_rows> to{};
  for (Index row = 0; row < cpu_band_rows; ++row) {
    const Index point = group * cpu_band_rows + row - job.out.first;
    if (point >= 0 && point < job.out.length) to[row] = job.out.line(outer, 0) + point * job.out.point_stride;
  }
  for (Index next = columns.begin; next < columns.end; next += band_lanes<T>) {
    const Index column = std::min(next, columns.end - band_lanes<T>);  // The last step may overlap the one before.
    std::array<hn::Vec<decltype(d)>, cpu_band_rows * band_vectors> sums;
    for (auto& sum : sums) sum = hn::Zero(d);
    for (Index i = 0; i < count; ++i) {
      weigh_point(from[i] + column, weights + i * cpu_band_rows, sums.data());
    }
    for (std::size_t row = 0; row < cpu_band_rows; ++row) {
      if (to[row] == nullptr) continue;
      hn::StoreU(sums[2 * row], d, to[row] + column);
      hn::StoreU(sums[2 * row + 1], d, to[row] + column + lanes_of<T>);
    }
  }
}

/// A short filter down many adjacent columns. Wide strips make a few long runs through memory, which prefetch well.
template <class T>
void filter_unpacked(const BandJob<T>& job) {
  constexpr Index strip_bytes = 16 << 10;
  const Index width = job.in.inner;
  const Index strips = ceil_div(width, strip_bytes / static_cast<Index>(sizeof(T)));
  const Range groups{job.out.first / cpu_band_rows, ceil_div(job.out.first + job.out.length, cpu_band_rows)};
  const auto edge = [&](Index strip) { return std::min(width, round_up(width * strip / strips, band_lanes<T>)); };
  for (Index outer = 0; outer < job.in.outer; ++outer) {
    for (Index strip = 0; strip < strips; ++strip) {
      for (Index group = groups.begin; group < groups.end; ++group) {
        weigh_columns(job, outer, {edge(strip), edge(strip + 1)}, group);
      }
    }
  }
}

template <class T>
void filter_band(Context& context, const BandJob<T>& job) {
  if (suits_unpacked(job)) return filter_unpacked(job);
  BandFilter<T>(context, job).run();
}

/// y[k] = sum of taps[j] * x[k + j], for `vectors` vectors of outputs.
template <std::size_t vectors, class T>
HWY_INLINE void slide_taps(const T* x, const T* taps, Index length, T* y) {
  const hn::ScalableTag<T> d;
  std::array<hn::Vec<decltype(d)>, vectors> sums;
  for (auto& sum : sums) sum = hn::Zero(d);
  for (Index j = 0; j < length; ++j) {
    const auto tap = hn::Set(d, taps[j]);
    for (std::size_t v = 0; v < vectors; ++v) sums[v] = hn::MulAdd(tap, hn::LoadU(d, x + j + v * lanes_of<T>), sums[v]);
  }
  for (std::size_t v = 0; v < vectors; ++v) hn::StoreU(sums[v], d, y + v * lanes_of<T>);
}

/// Lanes take consecutive outputs of one line.
template <class T>
void filter_rows(Context& context, const PhaseJob<T>& job) {
  constexpr Index lanes = lanes_of<T>;
  T* padded = context.scratch<T>(cpu_piece + job.length);
  T* sums = context.scratch<T>(cpu_piece);
  for (Index line = 0; line < job.in.count(); ++line) {
    const Index set = job.set_of(line);
    const T* taps = job.taps_of(set, 0);
    const T* in = job.in.line(line);
    for (Index done = 0; done < job.out.length; done += cpu_piece) {
      const Index count = std::min(cpu_piece, job.out.length - done);
      const Index rounded = round_up(count, lanes);
      const Index start = job.out.first + done + job.leads[set] - job.in.first;
      const Range needed{start, start + rounded + job.length - 1};
      const Range present = intersect(needed, {0, job.in.length});
      const bool in_place = present == needed && job.in.rows();
      if (!in_place) {
        std::fill_n(padded, needed.size(), T{0});
        for (Index p = present.begin; p < present.end; ++p) padded[p - start] = in[p * job.in.point_stride];
      }
      const T* x = in_place ? in + start : padded;
      T* out = job.out.line(line) + done * job.out.point_stride;
      T* y = count == rounded && job.out.rows() ? out : sums;
      Index k = 0;
      for (; k + 8 * lanes <= rounded; k += 8 * lanes) slide_taps<8>(x + k, taps, job.length, y + k);
      for (; k < rounded; k += lanes) slide_taps<1>(x + k, taps, job.length, y + k);
      if (y == sums) {
        for (k = 0; k < count; ++k) out[k * job.out.point_stride] = sums[k];
      }
    }
  }
}

}  // namespace

void band_f32(Context& context, const BandJob<float>& job) { filter_band(context, job); }
void band_f64(Context& context, const BandJob<double>& job) { filter_band(context, job); }
void phases_f32(Context& context, const PhaseJob<float>& job) { filter_rows(context, job); }
void phases_f64(Context& context, const PhaseJob<double>& job) { filter_rows(context, job); }

}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe {

HWY_EXPORT(band_f32);
HWY_EXPORT(band_f64);
HWY_EXPORT(phases_f32);
HWY_EXPORT(phases_f64);

template <>
void band_cpu(Context& context, const BandJob<float>& job) {
  HWY_DYNAMIC_DISPATCH(band_f32)(context, job);
}
template <>
void band_cpu(Context& context, const BandJob<double>& job) {
  HWY_DYNAMIC_DISPATCH(band_f64)(context, job);
}
template <>
void phases_cpu(Context& context, const PhaseJob<float>& job) {
  HWY_DYNAMIC_DISPATCH(phases_f32)(context, job);
}
template <>
void phases_cpu(Context& context, const PhaseJob<double>& job) {
  HWY_DYNAMIC_DISPATCH(phases_f64)(context, job);
}

}  // namespace framepipe
#endif
