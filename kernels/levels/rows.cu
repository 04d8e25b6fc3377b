// Lines whose points are adjacent. Each stays in the registers of a part of a warp, a block, or a team of blocks
// that exchange their sums, so that memory is read once and written once however many steps there are.
#include <bit>

#include "kernels/levels/registers.cuh"

namespace framepipe::levels {
namespace {

constexpr int most_threads = 256;
constexpr int many_packs = 8;
constexpr int few_packs = 2;

struct RowLaunch {
  int threads_per_line;  ///< With statistics, a power of two up to 32, or the whole block.
  int lines_per_block;
  SmallDivisor by_line;
  unsigned* arrivals;  ///< One per line and statistic when several blocks hold a line, else null.
  bool resident;
  unsigned blocks;  ///< A cooperative grid may have fewer, and loops.
};

template <Kind K, class V>
__device__ __forceinline__ void reduce_lanes(Sums& sums, int lanes) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    for_each_sum<K, V>(
        [&](double Sums::*sum) { sums.*sum = combined<K>(sum, sums.*sum, __shfl_xor_sync(~0U, sums.*sum, distance)); });
  }
}

/// Leaves the total in every thread of the line.
template <Kind K, class V>
__device__ __forceinline__ void reduce_threads(Sums& sums, int threads, Sums* of_warps) {
  reduce_lanes<K, V>(sums, min(threads, 32));
  if (threads <= 32) return;
  if (threadIdx.x % 32 == 0)
    for_each_sum<K, V>([&](double Sums::*sum) { of_warps[threadIdx.x / 32].*sum = sums.*sum; });
  __syncthreads();
  sums = {};
  for (int warp = 0; warp < threads / 32; ++warp) merge<K, V>(sums, of_warps[warp]);
}

/// The launch is cooperative, so all of the line's blocks are running.
template <Kind K, class V>
__device__ __forceinline__ void reduce_segments(Sums& sums, Sums* partials, unsigned segment, unsigned segments,
                                                unsigned* arrived) {
  if (threadIdx.x == 0) {
    for_each_sum<K, V>([&](double Sums::*sum) { __stcg(&(partials[segment].*sum), sums.*sum); });
    __threadfence();
    atomicAdd(arrived, 1);
    while (*static_cast<volatile unsigned*>(arrived) < segments) {
    }
    __threadfence();
  }
  __syncthreads();
  const unsigned lane = threadIdx.x % 32;
  for_each_sum<K, V>([&](double Sums::*sum) { sums.*sum = lane < segments ? __ldcg(&(partials[lane].*sum)) : 0; });
  reduce_lanes<K, V>(sums, 32);
}

template <class V, int Packs>
__device__ __forceinline__ void run_block(const Task& task, const RowLaunch& launch, unsigned block) {
  __shared__ Sums of_warps[Program::most_statistics][most_threads / 32];
  const Program& program = task.program;
  const unsigned segment = block % task.segments;
  const unsigned own_line = launch.by_line.quotient(threadIdx.x);
  const Index line = Index{block / task.segments} * launch.lines_per_block + own_line;
  const int lane = threadIdx.x - own_line * launch.threads_per_line;
  const bool real_line = line < task.walk.rows();

  Registers<V, Packs, 2> r;
  r.i = task.walk.size[0] == 1 ? (real_line ? 0 : 1) : line / task.walk.size[1];
  r.j = line - r.i * task.walk.size[1];
  r.spacing = launch.threads_per_line * r.width;
  r.k = Index{segment} * r.spacing * Packs + lane * r.width;
  r.load(task);

  for (int s = 0, statistic = 0; s < program.size; ++s) {
    const LevelStep& step = program.steps[s];
    if (r.apply_if_pointwise(task.walk, step)) continue;
    const bool gathers_only = !launch.resident && statistic == task.fitted;
    with_statistic(step.kind, [&]<Kind K>(KindTag<K>) {
      const double t = static_cast<double>(r.k) - program.centre;
      const double spacing = r.spacing;
      Fit fit{};
      if (statistic < task.fitted) {
        if (real_line) fit = task.fits[line * program.statistics + statistic].fit;
      } else {
        Sums sums{};
        r.each([&](V x, int p, int e) { add<K>(sums, x, t + p * spacing + e); });
        reduce_threads<K, V>(sums, launch.threads_per_line, of_warps[statistic]);
        if (gathers_only) {
          if (lane == 0 && real_line) task.partials[line * task.segments + segment] = sums;
          return;
        }
        if (task.segments > 1) {
          const Index slot = line * program.statistics + statistic;
          reduce_segments<K, V>(sums, task.partials + slot * task.segments, segment, task.segments,
                                launch.arrivals + slot);
        }
        fit = fit_of<K, V>(sums);
      }
      const auto removal = Removal<K, V>::from(fit);
      r.each([&](V& x, int p, int e) { x = removal(x, t + p * spacing + e); });
    });
    if (gathers_only) return;
    ++statistic;
  }
  r.store(task);
}

template <class V, int Packs>
__global__ void __launch_bounds__(most_threads, Packs == few_packs ? 4 : 3)
    row_kernel(const __grid_constant__ Task task, const RowLaunch launch) {
  // Gathering ends with the last lines in the cache, so the second pass starts there.
  const bool backwards = task.fitted > 0 && task.partials == nullptr;
  run_block<V, Packs>(task, launch, backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
}

/// Clusters would do too, but they leave a tenth of a Hopper GPU idle, since each must fit one group of
/// multiprocessors.
template <class V, int Packs>
__global__ void __launch_bounds__(most_threads, Packs == few_packs ? 4 : 3)
    team_kernel(const __grid_constant__ Task task, const __grid_constant__ RowLaunch launch) {
  for (unsigned block = blockIdx.x; block < launch.blocks; block += gridDim.x) {
    run_block<V, Packs>(task, launch, block);
  }
}

/// The long form is for float32 and its complex values; float64 only needs to be right.
template <class V>
constexpr int long_line_packs = sizeof(RealOf<V>) == 4 ? many_packs : few_packs;

Index segment_capacity(Type working) {
  return with_value_type(working, []<class V>(V) { return Index{most_threads} * long_line_packs<V> * Wide<V>::size; });
}

template <class V, int Packs>
void launch_packed(GpuContext& gpu, const Task& task, RowLaunch launch) {
  const Index threads = ceil_div(ceil_div(task.walk.size[2], task.segments), Packs * Wide<V>::size);
  const Index in_warps = threads > 32 ? round_up(threads, 32) : std::bit_ceil<std::uint64_t>(threads);
  // Without sums to share, a line need not fill its warps. Two threads cover a sector.
  const bool tight = task.program.statistics == 0 && threads > 2 && 8 * threads < 7 * in_warps;
  launch.threads_per_line = static_cast<int>(tight ? round_up(threads, 2) : in_warps);
  launch.lines_per_block = (tight ? most_threads : threads > 32 ? in_warps : 128) / launch.threads_per_line;
  launch.by_line = SmallDivisor(launch.threads_per_line);
  launch.blocks = blocks_for(task.walk.rows(), launch.lines_per_block) * task.segments;
  const int block_threads = launch.lines_per_block * launch.threads_per_line;
  if constexpr (Packs == long_line_packs<V>) {
    if (launch.arrivals != nullptr) {
      return gpu.launch_teams(team_kernel<V, Packs>, task.walk.rows(), task.segments, block_threads, task, launch);
    }
  }
  gpu.launch(row_kernel<V, Packs>, launch.blocks, block_threads, 0, task, launch);
}

}  // namespace

unsigned row_segments(Index length, Type working) { return blocks_for(length, segment_capacity(working)); }

void launch_rows(GpuContext& gpu, Task task, Type working, bool resident) {
  task.segments = row_segments(task.walk.size[2], working);
  RowLaunch launch{.resident = resident};
  if (resident && task.segments > 1) {
    const Index slots = task.walk.rows() * task.program.statistics;
    task.partials = gpu.scratch<Sums>(slots * task.segments);
    launch.arrivals = gpu.scratch<unsigned>(slots);
    gpu.fill_bytes(launch.arrivals, 0, slots * sizeof(unsigned));
  }
  with_value_type(working, [&]<class V>(V) {
    // Short lines need more than one thread each for whole sectors; strided ones must leave neighbours to the warp.
    const Index short_line = (task.walk.in_stride[2] == 1 ? 16 : 2) * few_packs * Wide<V>::size;
    if (task.walk.size[2] <= short_line) return launch_packed<V, few_packs>(gpu, task, launch);
    launch_packed<V, long_line_packs<V>>(gpu, task, launch);
  });
}

}  // namespace framepipe::levels
