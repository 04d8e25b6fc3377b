// Moving medians of short windows on the GPU, from a tile in shared memory, so that `despike` too is one trip through
// memory. A thread takes a group of neighbouring windows, and sorts the points that all of them hold. Only the middle
// of those can be a median. It then halves the group again and again, merging in the points that each half shares.
#include <bit>

#include "kernels/moving/median.hpp"
#include "kernels/order/networks.cuh"
#include "kernels/runtime/line_runs.cuh"

namespace framepipe::moving {
namespace {

/// A group shares up to 2 * group - 1 points.
constexpr int longest_window(int group) { return 3 * group - 2; }

template <class T, int group>
struct Tuning {
  /// Fits the shared memory of every GPU three times, with its gaps.
  static constexpr int tile_points = (group < 8 ? 8192 : 16384) / sizeof(T);
  static constexpr int threads = std::min(group < 8 ? 128 : 256, tile_points / group);
  static constexpr int thread_bits = std::countr_zero(unsigned{threads});
};

/// Points in shared memory. A gap after each group's spreads the threads over the banks.
template <class T, int group>
struct Gapped {
  T* data;

  __device__ T& operator[](unsigned point) const { return data[point + point / group]; }
  __device__ Gapped from_group(int number) const { return {data + number * (group + 1)}; }
};

/// The values, in order, among which the two middle ones of each of `windows` windows lie, with what only it holds.
template <class T, int windows>
struct Middle {
  T values[windows + 1];
  order::Padding<T> padding;
};

/// The windows of one group. Window i holds points[i ... i + size - 1].
template <class T, int group>
struct Group {
  /// Larger groups take their halves in a loop, to stay within the instruction cache.
  static constexpr int at_once = std::min(group, 8);

  Gapped<T, group> points;
  int size;

  /// Calls `finish(first, medians)` for each `at_once` windows.
  template <class Finish>
  __device__ __forceinline__ void find_medians(Finish finish) const {
    Middle<T, group> middle;
    T shared[2 * group - 1];
#pragma unroll
    for (int i = 0; i < 2 * group - 1; ++i) {
      shared[i] = middle.padding.applied(group - 1 + i < size ? points[group - 1 + i] : missing_value<T>());
    }
    order::sort_registers(shared);
#pragma unroll
    for (int i = 0; i <= group; ++i) middle.values[i] = shared[group / 2 - 1 + i];
    loop_over_halves(middle, 0, finish);
  }

  template <int windows, class Finish>
  __device__ __forceinline__ void loop_over_halves(const Middle<T, windows>& middle, int first, Finish finish) const {
    if constexpr (windows == at_once) {
      Level<T> medians[at_once];
      unroll_halves(middle, first, medians);
      finish(first, medians);
    } else {
#pragma unroll 1
      for (int side = 0; side < 2; ++side) {
        loop_over_halves(half_of(middle, first, side), first + side * windows / 2, finish);
      }
    }
  }

  template <int windows>
  __device__ __forceinline__ void unroll_halves(const Middle<T, windows>& middle, int first, Level<T>* medians) const {
    if constexpr (windows == 1) {
      *medians = middle.padding.median(middle.values[0], middle.values[1]);
    } else {
      unroll_halves(half_of(middle, first, 0), first, medians);
      unroll_halves(half_of(middle, first, 1), first + windows / 2, medians + windows / 2);
    }
  }

  template <int windows, int half = windows / 2>
  __device__ __forceinline__ Middle<T, half> half_of(const Middle<T, windows>& whole, int first, int side) const {
    Middle<T, half> part{{}, whole.padding};
    const int start = first + (side == 0 ? half - 1 : size);
    T added[half];
#pragma unroll
    for (int i = 0; i < half; ++i) added[i] = part.padding.applied(points[start + i]);
    order::sort_registers(added);
    // This drops the lowest and the highest `half` of both lists together. The old centre always stays.
    T kept[half];
#pragma unroll
    for (int i = 0; i < half; ++i)
      kept[i] = fmax(whole.values[i], fmin(added[half - 1 - i], whole.values[half + 1 + i]));
    order::sort_bitonic(kept);
    const T centre = whole.values[half];
    part.values[0] = fmin(kept[0], centre);
#pragma unroll
    for (int i = 1; i < half; ++i) part.values[i] = fmax(kept[i - 1], fmin(kept[i], centre));
    part.values[half] = fmax(kept[half - 1], centre);
    return part;
  }
};

/// A block takes `outputs` points of each of 2^line_bits lines.
struct Tiles {
  int passes;  ///< Of moving medians.
  int line_bits;
  int outputs;
  int pitch;   ///< From line to line in shared memory, with a spare place after each for loads beyond it.
  int buffer;  ///< The values of one array there.
  unsigned across;
  int groups[2];  ///< Per line, in each pass.
  SmallDivisor per_group[2];
};

template <class T, int group>
__global__ void __launch_bounds__(Tuning<T, group>::threads, group * sizeof(T) <= 32 ? 4 : 2)
    filter_tile(const __grid_constant__ ShortMedians<T> job, const __grid_constant__ Tiles tiles) {
  using Points = Gapped<T, group>;
  constexpr int threads = Tuning<T, group>::threads;
  constexpr int loads_in_flight = 8;
  extern __shared__ int4 shared[];
  T* const inputs = reinterpret_cast<T*>(shared);
  T* const results = inputs + tiles.buffer;
  T* const distances = results + tiles.buffer;

  const auto size = static_cast<int>(job.window.size());
  const auto before = static_cast<int>(job.window.before);
  const Index first_line = Index{blockIdx.x % tiles.across} << tiles.line_bits;
  const Index first_output = Index{blockIdx.x / tiles.across} * tiles.outputs;
  const auto lines = static_cast<int>(min(job.in.count() - first_line, Index{1} << tiles.line_bits));
  const auto outputs = static_cast<int>(min(job.out.length - first_output, Index{tiles.outputs}));

  // To load and store, a thread takes every `step`th point of one line.
  const int step_bits = Tuning<T, group>::thread_bits - tiles.line_bits;
  const int step = 1 << step_bits;
  const int own_line = job.in.rows() ? threadIdx.x >> step_bits : threadIdx.x & ((1 << tiles.line_bits) - 1);
  const int own_point = job.in.rows() ? threadIdx.x & (step - 1) : threadIdx.x >> tiles.line_bits;
  if (own_line < lines) {
    const Index start = job.out.first - job.in.first + first_output - tiles.passes * before;
    const int points = outputs + tiles.passes * (size - 1);
    const auto begin = static_cast<int>(max(-start, Index{0}));
    const auto present = static_cast<unsigned>(min(job.in.length - start, Index{points}) - begin);
    const T* from = job.in.line(first_line + own_line) + (start + own_point) * job.in.point_stride;
    const Points to{inputs + own_line * tiles.pitch};
#pragma unroll 1
    for (int point = own_point; point < points; point += loads_in_flight * step) {
      T x[loads_in_flight];
#pragma unroll
      for (int k = 0; k < loads_in_flight; ++k, from += step * job.in.point_stride) {
        x[k] = static_cast<unsigned>(point + k * step - begin) < present ? *from : missing_value<T>();
      }
#pragma unroll
      for (int k = 0; k < loads_in_flight; ++k) to[min(point + k * step, points)] = x[k];
    }
  }
  __syncthreads();

  // A result has the index of its window's first point. The last group of a line may run on into values of no use.
#pragma unroll 1
  for (int pass = 0; pass < tiles.passes; ++pass) {
    const unsigned groups = tiles.groups[pass];
    const unsigned wanted = (outputs + (tiles.passes - 1 - pass) * (size - 1) + group - 1) / group;
#pragma unroll 1
    for (unsigned task = threadIdx.x; task < lines * groups; task += threads) {
      const unsigned line = tiles.per_group[pass].quotient(task);
      const unsigned number = task - line * groups;
      if (number >= wanted) continue;
      const auto own = [&](T* array) { return Points{array + line * tiles.pitch}.from_group(number); };
      const Points x = own(inputs);
      const Points result = own(results);
      const Points distance = own(distances);
      using Windows = Group<T, group>;
      Windows{pass == 0 ? x : distance, size}.find_medians([&](int first, const Level<T>(&medians)[Windows::at_once]) {
        if (pass == 0) {
#pragma unroll
          for (int i = 0; i < Windows::at_once; ++i) {
            const T centre = x[first + i + before];
            const T residual = medians[i].subtracted_from(centre);
            const bool subtracts = job.result == MedianResult::residual || is_missing(centre);
            result.data[first + i] = subtracts ? residual : medians[i].value();
            if (tiles.passes == 2) distance.data[first + i] = fabs(residual);
          }
        } else {
          unsigned spikes = 0;
#pragma unroll
          for (int i = 0; i < Windows::at_once; ++i) {
            spikes |= is_spike(distance[first + i + before], medians[i].value(), job.threshold) ? 1U << i : 0;
          }
          for (; spikes != 0; spikes &= spikes - 1) {
            const int centre = first + __ffs(spikes) - 1 + before;
            x[centre + before] = result[centre];
          }
        }
      });
    }
    __syncthreads();
  }

  if (own_line >= lines) return;
  const Points from{(tiles.passes == 2 ? inputs : results) + own_line * tiles.pitch};
  const int skipped = tiles.passes == 2 ? 2 * before : 0;
  T* to = job.out.line(first_line + own_line) + (first_output + own_point) * job.out.point_stride;
  const int turns = (outputs - own_point + step - 1) >> step_bits;
#pragma unroll 4
  for (int k = 0; k < turns; ++k, to += step * job.out.point_stride) *to = from[skipped + own_point + k * step];
}

template <class T, int group = 2>
void launch_tiles(GpuContext& gpu, const ShortMedians<T>& job) {
  if (job.out.length == 0 || job.out.count() == 0) return;
  if constexpr (longest_window(group) < longest_short_median(sizeof(T))) {
    if (job.window.size() > longest_window(group)) return launch_tiles<T, 2 * group>(gpu, job);
  }
  constexpr Index room = Tuning<T, group>::tile_points;
  constexpr Index threads = Tuning<T, group>::threads;
  constexpr Index sector = 32 / sizeof(T);
  Tiles tiles{.passes = job.result == MedianResult::despiked ? 2 : 1};
  const Index margin = tiles.passes * (job.window.size() - 1);
  // Columns are read best 32 side by side, but not at the price of a margin of over a quarter.
  const Index wanted = job.in.rows() ? room : std::clamp(4 * margin, room / 32, room);
  const Index shortest = std::min(wanted, round_up(job.out.length, sector) + margin);
  const Index lines = std::min({room / shortest, threads / 4, 2 * job.in.count() - 1});
  tiles.line_bits = std::bit_width(static_cast<unsigned>(lines)) - 1;
  const Index along = ceil_div(job.out.length, ((room >> tiles.line_bits) - margin) / sector * sector);
  tiles.outputs = static_cast<int>(round_up(ceil_div(job.out.length, along), sector));
  tiles.pitch = static_cast<int>(ceil_div(tiles.outputs + margin, group) * (group + 1) + 1) | 1;
  tiles.buffer = (tiles.pitch << tiles.line_bits) + group + 1;
  tiles.across = blocks_for(job.in.count(), Index{1} << tiles.line_bits);
  for (int pass = 0; pass < tiles.passes; ++pass) {
    tiles.groups[pass] =
        static_cast<int>(ceil_div(tiles.outputs + margin - (pass + 1) * (job.window.size() - 1), group));
    tiles.per_group[pass] = SmallDivisor(tiles.groups[pass]);
  }
  gpu.launch(filter_tile<T, group>, tiles.across * blocks_for(job.out.length, tiles.outputs), threads,
             (tiles.passes + 1) * tiles.buffer * Index{sizeof(T)}, job, tiles);
}

}  // namespace

template <class T>
void short_medians_on_gpu(Context& context, const ShortMedians<T>& job) {
  launch_tiles(gpu_of(context), job);
}

template void short_medians_on_gpu(Context&, const ShortMedians<float>&);
template void short_medians_on_gpu(Context&, const ShortMedians<double>&);

}  // namespace framepipe::moving
