// Lines that lie side by side: each thread owns 16 bytes' worth of neighbouring lines, so every access is coalesced.
// Long lines are split over the threads of a block and over blocks, so that even a few of them fill the chip.
#include <bit>

#include "kernels/levels/registers.cuh"

namespace framepipe::levels {
namespace {

constexpr int threads = 256;
constexpr int applied_packs = 4;
constexpr int gathered_packs = 8;
constexpr int gathering_blocks_per_multiprocessor = 3;

/// Blocks are numbered by group of columns, then by segment, then along the walk's dimension 0.
struct Place {
  Index i, j, k;
  unsigned segment;

  __device__ Place(const Task& task, unsigned block, unsigned groups, int packs, int width)
      : i(block / groups / task.segments),
        k((Index{block % groups} * blockDim.x + threadIdx.x) * width),
        segment(block / groups % task.segments) {
    j = Index{segment} * blockDim.y * packs + threadIdx.y;
  }
};

template <class V>
__global__ void __launch_bounds__(threads, 4) apply_kernel(const __grid_constant__ Task task, unsigned groups) {
  constexpr int width = Wide<V>::size;
  __shared__ Fit fits[Program::most_statistics][width][32];
  const Program& program = task.program;
  // Backwards, since gathering left the last rows in the cache.
  const Place place(task, gridDim.x - 1 - blockIdx.x, groups, applied_packs, width);
  Registers<V, applied_packs, 1> r;
  r.i = place.i;
  r.j = place.j;
  r.k = place.k;
  r.spacing = blockDim.y;

  // The first fit is asked for before the values, so that the two waits overlap.
  const bool fetches = threadIdx.y < width && task.fitted > 0;
  const Index line = r.i * task.walk.size[2] + min(r.k + threadIdx.y, task.walk.size[2] - 1);
  const State* states = task.fits + line * program.statistics;
  const Fit first_fit = fetches ? states->fit : Fit{};
  r.load(task);
  if (fetches) {
    fits[0][threadIdx.y][threadIdx.x] = first_fit;
    for (int s = 1; s < task.fitted; ++s) fits[s][threadIdx.y][threadIdx.x] = states[s].fit;
  }
  __syncthreads();

  for (int s = 0, statistic = 0; s < program.size; ++s) {
    const LevelStep& step = program.steps[s];
    if (r.apply_if_pointwise(task.walk, step)) continue;
    with_statistic(step.kind, [&]<Kind K>(KindTag<K>) {
      const double t = static_cast<double>(r.j) - program.centre;
      const double spacing = r.spacing;
#pragma unroll
      for (int e = 0; e < width; ++e) {
        const auto removal = Removal<K, V>::from(fits[statistic][e][threadIdx.x]);
#pragma unroll
        for (int p = 0; p < applied_packs; ++p) r.x[p][e] = removal(r.x[p][e], t + p * spacing);
      }
    });
    ++statistic;
  }
  r.store(task);
}

/// Leaves the block's total for a column in its thread of the first row.
template <Kind K, class V>
__device__ __forceinline__ void reduce_rows(Sums& sums) {
  __shared__ double exchange[threads];
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  for_each_sum<K, V>([&](double Sums::*sum) {
    double& own = sums.*sum;
    for (int distance = blockDim.x; distance < 32; distance *= 2)
      own = combined<K>(sum, own, __shfl_xor_sync(~0U, own, distance));
    __syncthreads();
    exchange[thread] = own;
    __syncthreads();
    for (int other = thread + 32; threadIdx.y == 0 && other < threads; other += 32)
      own = combined<K>(sum, own, exchange[other]);
  });
}

/// Segments interleave, so all blocks move along the lines together. `Centred` first removes the fitted mean.
template <Kind K, class Stored, class V, bool Centred = false>
__global__ void __launch_bounds__(threads, K == Kind::trend ? 2 : gathering_blocks_per_multiprocessor)
    gather_kernel(const __grid_constant__ Task task, unsigned groups) {
  constexpr int width = Wide<V>::size;
  const Walk& walk = task.walk;
  const Place place(task, blockIdx.x, groups, gathered_packs, width);
  const int columns = static_cast<int>(max(min(walk.size[2] - place.k, Index{width}), Index{0}));
  const Index stride = walk.in_stride[1] * blockDim.y;
  const double spacing = blockDim.y;

  Removal<Kind::mean, V> means[width] = {};
#pragma unroll
  for (int e = 0; e < width; ++e) {
    const Index line = place.i * walk.size[2] + place.k + e;
    if (Centred && e < columns) means[e] = means[e].from(task.fits[line * task.program.statistics].fit);
  }
  Sums sums[width] = {};
  const auto take = [&](int e, V x, double t) { add<K>(sums[e], Centred ? means[e](x, t) : x, t); };

  for (Index j = place.j; j < walk.size[1] && columns > 0; j += Index{task.segments} * blockDim.y * gathered_packs) {
    const Stored* first = walk.in_at<Stored>(place.i, j, place.k);
    const double t = static_cast<double>(j) - task.program.centre;
    if (task.aligned && columns == width && j + (gathered_packs - 1) * blockDim.y < walk.size[1]) {
      Pack<Stored, width> loaded[gathered_packs];
#pragma unroll
      for (int p = 0; p < gathered_packs; ++p)
        loaded[p] = *reinterpret_cast<const Pack<Stored, width>*>(first + p * stride);
#pragma unroll
      for (int p = 0; p < gathered_packs; ++p) {
#pragma unroll
        for (int e = 0; e < width; ++e) take(e, V(loaded[p].values[e]), t + p * spacing);
      }
      continue;
    }
#pragma unroll 2
    for (int p = 0; p < gathered_packs; ++p) {
      const int valid = j + p * blockDim.y < walk.size[1] ? columns : 0;
#pragma unroll
      for (int e = 0; e < width; ++e)
        take(e, e < valid ? V(first[p * stride + e]) : missing_value<V>(), t + p * spacing);
    }
  }

#pragma unroll
  for (int e = 0; e < width; ++e) {
    reduce_rows<K, V>(sums[e]);
    if (threadIdx.y != 0 || e >= columns) continue;
    task.partials[(place.i * walk.size[2] + place.k + e) * task.segments + place.segment] = sums[e];
  }
}

struct ColumnGeometry {
  dim3 block;
  unsigned groups;
};

ColumnGeometry column_geometry(const Walk& walk, Type working) {
  const Index wanted = ceil_div(walk.size[2], 16 / working.bytes());
  const auto across = static_cast<unsigned>(std::bit_ceil<std::uint64_t>(std::min<Index>(wanted, 32)));
  return {{across, threads / across}, blocks_for(wanted, across)};
}

unsigned block_count(const Task& task, const ColumnGeometry& geometry) {
  return geometry.groups * task.segments * static_cast<unsigned>(task.walk.size[0]);
}

}  // namespace

unsigned column_segments(const GpuContext& gpu, const Walk& walk, Type working) {
  const ColumnGeometry geometry = column_geometry(walk, working);
  // Whole waves, whether the kernel takes 3 blocks per multiprocessor or 2, and enough that a short one costs little.
  const Index blocks = 4 * gathering_blocks_per_multiprocessor * gpu.properties().multiprocessors;
  const Index most = walk.size[1] / std::max(Index{geometry.block.y} * gathered_packs, shortest_column_segment);
  return static_cast<unsigned>(std::max<Index>(std::min(blocks / (geometry.groups * walk.size[0]), most), 1));
}

void gather_columns(GpuContext& gpu, const Task& task, Type working, Kind kind, bool centred) {
  const ColumnGeometry geometry = column_geometry(task.walk, working);
  with_value_type(working, [&]<class V>(V) {
    with_statistic(kind, [&]<Kind K>(KindTag<K>) {
      auto kernel = task.int16 ? gather_kernel<K, std::int16_t, float> : gather_kernel<K, V, V>;
      if constexpr (K == Kind::rms) {
        if (centred) kernel = task.int16 ? gather_kernel<K, std::int16_t, float, true> : gather_kernel<K, V, V, true>;
      }
      gpu.launch(kernel, block_count(task, geometry), geometry.block, 0, task, geometry.groups);
    });
  });
}

void apply_to_columns(GpuContext& gpu, Task task, Type working) {
  const ColumnGeometry geometry = column_geometry(task.walk, working);
  task.segments = blocks_for(task.walk.size[1], Index{geometry.block.y} * applied_packs);
  with_value_type(working, [&]<class V>(V) {
    gpu.launch(apply_kernel<V>, block_count(task, geometry), geometry.block, 0, task, geometry.groups);
  });
}

}  // namespace framepipe::levels
