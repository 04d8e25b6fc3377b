#include <algorithm>
#include <bit>
#include <cub/block/block_reduce.cuh>

#include "kernels/runtime/gpu.cuh"
#include "kernels/summary/maths.hpp"

namespace framepipe::summing {
namespace {

constexpr int threads = 256;
constexpr int groups_per_thread = 4;
constexpr Index longest_short_group = 16;

/// Each group of each line is cut into `pieces`, and 2^lane_shift threads sum one piece.
template <class V>
struct Work {
  Lines<const V> in;
  Lines<V> means;
  Grouping grouping;
  Range groups;
  double per_point;  ///< Of a full group. It spares a division, and rounds to the same float32.
  Index piece_length;
  Index pieces;
  int lane_shift;
  Summary* partials;   ///< If there are several pieces.
  Summary* summaries;  ///< Else these, or else the means, take the result.

  __host__ __device__ Index items() const { return in.count() * groups.size() * pieces; }
  __device__ Summary& summary(Index line, Index group) const {
    return summaries[line * grouping.groups.size() + group - grouping.groups.begin];
  }
};

template <class V, bool Full>
__device__ Summary shuffled(const Summary& s, int distance) {
  const auto other = [&](bool used, double value) { return used ? __shfl_xor_sync(~0U, value, distance) : 0; };
  return {other(true, s.n),
          other(true, s.re),
          other(is_complex<V>, s.im),
          other(Full, s.squares),
          other(has_extremes<Full, V>, s.lowest),
          other(has_extremes<Full, V>, s.highest)};
}

/// The means of short groups. Each thread takes several, so that finding its line costs little and its loads overlap.
template <class V>
__global__ void __launch_bounds__(threads)
    short_groups_kernel(const Work<V> work, unsigned blocks_across, unsigned blocks_along) {
  const bool rows = work.in.rows();
  // blockDim.x threads lie along whatever is adjacent: the groups of a row, or the columns.
  const unsigned fast = rows ? blockIdx.x % blocks_along : blockIdx.x % blocks_across;
  const unsigned rest = rows ? blockIdx.x / blocks_along : blockIdx.x / blocks_across;
  const unsigned slow = rest % (rows ? blocks_across : blocks_along);
  const Index outer = rest / (rows ? blocks_across : blocks_along);
  const Index inner = rows ? Index{slow} * blockDim.y + threadIdx.y : Index{fast} * blockDim.x + threadIdx.x;
  const int spacing = rows ? blockDim.x : blockDim.y;
  const Index first = Index{rows ? fast : slow} * spacing * groups_per_thread + (rows ? threadIdx.x : threadIdx.y);
  if (inner >= work.in.inner) return;

  const int size = static_cast<int>(work.grouping.size);
  const V* from = work.in.line(outer, inner) + first * size * work.in.point_stride;
  const int points = static_cast<int>(min(work.in.length - first * size, Index{1} << 30));
  Summary sums[groups_per_thread] = {};
#pragma unroll 2
  for (int k = 0; k < size; ++k) {
#pragma unroll
    for (int g = 0; g < groups_per_thread; ++g) {
      const int point = g * spacing * size + k;
      sums[g].add<false>(point < points ? from[point * work.in.point_stride] : missing_value<V>());
    }
  }
  V* to = work.means.line(outer, inner) + first * work.means.point_stride;
#pragma unroll
  for (int g = 0; g < groups_per_thread; ++g) {
    if (g * spacing * size >= points) return;
    V& mean = to[g * spacing * work.means.point_stride];
    if (!is_float64<V> && sums[g].n == size) {
      mean = make_value<V>(sums[g].re * work.per_point, sums[g].im * work.per_point);
    } else {
      mean = sums[g].mean<V>();
    }
  }
}

template <class V>
void launch_short_groups(GpuContext& gpu, const Work<V>& work) {
  const bool rows = work.in.rows();
  const Index along = ceil_div(work.groups.size(), groups_per_thread);
  const auto width =
      static_cast<unsigned>(std::bit_ceil<std::uint64_t>(std::min<Index>(rows ? along : work.in.inner, threads)));
  const dim3 block(width, threads / width);
  const unsigned blocks_across = blocks_for(work.in.inner, rows ? block.y : block.x);
  const unsigned blocks_along = blocks_for(along, rows ? block.x : block.y);
  gpu.launch(short_groups_kernel<V>, blocks_across * blocks_along * static_cast<unsigned>(work.in.outer), block, 0,
             work, blocks_across, blocks_along);
}

template <class V, bool Full>
__global__ void __launch_bounds__(threads) piece_kernel(const Work<V> work) {
  const Index thread = Index{blockIdx.x} * threads + threadIdx.x;
  const int lanes = 1 << work.lane_shift;
  const int lane = threadIdx.x & (lanes - 1);
  const bool active = thread >> work.lane_shift < work.items();
  // Neighbouring threads take neighbouring memory: the next piece of a row, or the next column.
  Index rest = active ? thread >> work.lane_shift : 0;
  const auto take = [&](Index size) {
    const Index before = rest;
    rest = size == 1 ? rest : rest / size;
    return before - rest * size;
  };
  const Index column = take(work.in.rows() ? 1 : work.in.inner);
  const Index piece = take(work.pieces);
  const Index group = work.groups.begin + take(work.groups.size());
  const Index inner = work.in.rows() ? take(work.in.inner) : column;

  const Range points = work.grouping.points(group, work.in);
  const Index begin = points.begin + piece * work.piece_length;
  const int length = active ? static_cast<int>(max(min(points.end - begin, work.piece_length), Index{0})) : 0;
  const V* first = work.in.line(rest, inner) + begin * work.in.point_stride;
  Summary summary{};
#pragma unroll 8
  for (int k = lane; k < length; k += lanes) summary.add<Full>(first[k * work.in.point_stride]);
  for (int distance = lanes / 2; distance > 0; distance /= 2)
    summary = summary.plus<V>(shuffled<V, Full>(summary, distance));
  if (!active || lane != 0) return;

  const Index line = rest * work.in.inner + inner;
  if (work.pieces > 1) {
    work.partials[(line * work.groups.size() + group - work.groups.begin) * work.pieces + piece] = summary;
  } else if (work.summaries != nullptr) {
    work.summary(line, group) = work.summary(line, group).template plus<V>(summary);
  } else {
    work.means.line(rest, inner)[(group - work.means.first) * work.means.point_stride] = summary.mean<V>();
  }
}

template <class V, int Threads>
__global__ void __launch_bounds__(Threads) join_kernel(const Work<V> work) {
  using Reduce = cub::BlockReduce<Summary, Threads>;
  __shared__ typename Reduce::TempStorage storage;
  Summary summary{};
  for (Index piece = threadIdx.x; piece < work.pieces; piece += Threads) {
    summary = summary.plus<V>(work.partials[blockIdx.x * work.pieces + piece]);
  }
  summary = Reduce(storage).Reduce(summary, [](const Summary& a, const Summary& b) { return a.plus<V>(b); });
  if (threadIdx.x != 0) return;
  Summary& known = work.summary(blockIdx.x / work.groups.size(), work.groups.begin + blockIdx.x % work.groups.size());
  known = known.plus<V>(summary);
}

template <class V>
__global__ void means_kernel(const Summary* summaries, const Lines<V> out) {
  const Index item = Index{blockIdx.x} * threads + threadIdx.x;
  if (item >= out.count() * out.length) return;
  out.line(item / out.length)[item % out.length * out.point_stride] = summaries[item].template mean<V>();
}

template <class V>
void summarize_lines(GpuContext& gpu, const View& in, const Grouping& grouping, const Target& target) {
  Work<V> work{.in = lines_of<const V>(in, grouping.along), .grouping = grouping, .summaries = target.summaries};
  if (target.summaries == nullptr) work.means = lines_of<V>(target.means, grouping.along);
  work.groups = grouping.touched(work.in);
  work.per_point = 1 / static_cast<double>(grouping.size);
  if (target.summaries == nullptr && grouping.size <= longest_short_group) return launch_short_groups(gpu, work);
  const Index longest = std::min(grouping.size, work.in.length);
  const auto lanes = work.in.rows() ? std::bit_floor<std::uint64_t>(std::clamp<Index>(longest / 16, 1, 32)) : 1;
  work.lane_shift = std::countr_zero(lanes);
  work.piece_length = std::max(shortest_piece, ceil_div(count(in.box), most_pieces)) * static_cast<Index>(lanes);
  work.pieces = ceil_div(longest, work.piece_length);
  if (work.pieces > 1) work.partials = gpu.scratch<Summary>(work.items());
  gpu.launch(target.full ? piece_kernel<V, true> : piece_kernel<V, false>,
             blocks_for(work.items() << work.lane_shift, threads), threads, 0, work);
  if (work.pieces == 1) return;
  const auto groups = static_cast<unsigned>(work.items() / work.pieces);
  work.pieces > 256 ? gpu.launch(join_kernel<V, threads>, groups, threads, 0, work)
                    : gpu.launch(join_kernel<V, 32>, groups, 32, 0, work);
}

}  // namespace

void summarize_gpu(Context& context, const View& in, const Grouping& grouping, const Target& target) {
  with_value_type(in.type, [&]<class V>(V) { summarize_lines<V>(gpu_of(context), in, grouping, target); });
}

void write_means_gpu(Context& context, const Summary* summaries, const View& out, Role along) {
  with_value_type(out.type, [&]<class V>(V) {
    gpu_of(context).launch(means_kernel<V>, blocks_for(count(out.box), threads), threads, 0, summaries,
                           lines_of<V>(out, along));
  });
}

}  // namespace framepipe::summing
