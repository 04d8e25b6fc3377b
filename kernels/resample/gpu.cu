#include <algorithm>

#include "kernels/resample/forms.hpp"
#include "kernels/strands/gpu.cuh"

namespace framepipe {
namespace {

// Sums in parts. Row y of a grid takes a share of each output's terms, and writes its own copy of the output.

template <class T>
__device__ T* part_of(const Lines<T>& out, Index line) {
  return out.line(line) + blockIdx.y * out.count() * out.length;
}

__device__ Range share_of(Index terms) {
  if (gridDim.y == 1) return {0, terms};
  return {terms * blockIdx.y / gridDim.y, terms * (blockIdx.y + 1) / gridDim.y};
}

template <class T>
__global__ void add_parts(const T* sums, int parts, Lines<T> out) {
  const Index values = out.count() * out.length;
  const Index value = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (value >= values) return;
  T sum = 0;
  for (int part = 0; part < parts; ++part) sum += sums[part * values + value];
  out.line(value / out.length)[value % out.length * out.point_stride] = sum;
}

/// Calls `launch(job, parts)`, with as many parts as fill the chip.
template <class Job, class Launch>
void sum_in_parts(GpuContext& gpu, Job job, Index most_parts, Index warps, Launch launch) {
  using T = std::remove_pointer_t<decltype(job.out.data)>;
  const Lines<T> out = job.out;
  const Index values = out.count() * out.length;
  const Index parts =
      std::min({most_parts, Index{64} * gpu.properties().multiprocessors / warps, most_partial_sums / values});
  if (parts <= 1) return launch(job, 1);
  job.out = {gpu.scratch<T>(parts * values), out.length, out.first, 1, out.count(), 1, 0, out.length};
  launch(job, parts);
  gpu.launch(add_parts<T>, blocks_for(values, 128), 128, 0, job.out.data, static_cast<int>(parts), out);
}

template <int count, class T>
__device__ __forceinline__ void load_wide(const T* from, T* to) {
#pragma unroll
  for (int i = 0; i < count; i += Wide<T>::size) {
    const Wide<T> wide = *reinterpret_cast<const Wide<T>*>(from + i);
#pragma unroll
    for (int j = 0; j < Wide<T>::size; ++j) to[i + j] = wide.values[j];
  }
}

// The banded form. A thread takes a run of groups of one segment of one line.

template <class T>
constexpr int band_piece = 512 / sizeof(T);
constexpr int most_run_groups = 8;

struct BandGrid {
  BandSegments segments;
  Index bundles;  ///< Warps across the strands.
  int run_groups;
  int point_pitch;
  int output_pitch;
  int weight_pitch;  ///< From group to group.

  constexpr int shared_values() const { return warp_lanes * (point_pitch + output_pitch) + run_groups * weight_pitch; }
};

/// Adds `count` weighted points to one group's outputs in each of a warp's strands. A thread does half of the group in
/// two strands, which needs the fewest reads.
template <class T>
__device__ __forceinline__ void add_group(const T* points, int point_pitch, const T* weights, int count, T* outputs,
                                          int output_pitch) {
  constexpr int half = gpu_band_rows / 2;
  const int side = static_cast<int>(threadIdx.x) % 2;
  const int strand = static_cast<int>(threadIdx.x) - side;
  points += strand * point_pitch;
  T sums[2][half] = {};
#pragma unroll 8
  for (int p = 0; p < count; ++p) {
    T weight[half];
    load_wide<half>(weights + p * gpu_band_rows + side * half, weight);
#pragma unroll
    for (int i = 0; i < gpu_band_rows; ++i)
      sums[i / half][i % half] += weight[i % half] * points[i / half * point_pitch + p];
  }
  outputs += strand * output_pitch + side * half;
#pragma unroll
  for (int i = 0; i < gpu_band_rows; ++i) outputs[i / half * output_pitch + i % half] += sums[i / half][i % half];
}

template <class T>
__global__ void __launch_bounds__(128) filter_band(const BandJob<T> job, const BandGrid grid) {
  const BandLayout& band = job.band;
  const Index skipped_groups = warp_number() / grid.bundles * grid.run_groups;
  if (skipped_groups >= grid.segments.groups) return;
  const Index first_group = grid.segments.first_group + skipped_groups;
  const int groups = static_cast<int>(std::min<Index>(grid.run_groups, grid.segments.groups - skipped_groups));
  const Index strand = warp_number() % grid.bundles * warp_lanes + threadIdx.x;
  const Index segment = strand / job.in.count();
  const Index line = strand - segment * job.in.count();
  const bool active = segment < grid.segments.count;
  const Index skipped = segment * grid.segments.groups * gpu_band_rows;

  T* shared = warp_shared<T>(grid.shared_values());
  const StrandTile<T, band_piece<T>> points{shared, grid.point_pitch};
  const StrandTile<T, most_run_groups * gpu_band_rows> outputs{shared + warp_lanes * grid.point_pitch,
                                                               grid.output_pitch};
  T* weights = outputs.values + warp_lanes * grid.output_pitch;
  for (int i = 0; i < groups * gpu_band_rows; ++i) outputs.own()[i] = 0;

  // Lane g works out the window of group g for all.
  const Index base = band.window_start(first_group);
  const int own_start = static_cast<int>(band.window_start(first_group + threadIdx.x) - base);
  const int own_phase = static_cast<int>((first_group + threadIdx.x) % band.period);
  const int window = static_cast<int>(band.window);
  const Range needed = share_of(__shfl_sync(all_lanes, own_start, groups - 1) + window);
  const T* in = job.in.line(line);
  const Index origin = base + skipped * band.down / band.up - job.in.first;

  for (int begin = static_cast<int>(needed.begin); begin < needed.end; begin += band_piece<T>) {
    const int count = min(int{band_piece<T>}, static_cast<int>(needed.end) - begin);
    const auto source = strand_of(in, job.in.point_stride, origin + begin, count, {0, active ? job.in.length : 0});
    const int own_first = max(own_start - begin, 0);
    const int own_count = min(own_start - begin + window, count) - own_first;
    const Index own_weights = (own_phase * band.window + own_first + begin - own_start) * gpu_band_rows;
    __syncwarp();
    for (int group = 0; group < groups; ++group) {
      start_wide_copy(weights + group * grid.weight_pitch, job.weights + __shfl_sync(all_lanes, own_weights, group),
                      __shfl_sync(all_lanes, own_count, group) * gpu_band_rows, static_cast<int>(threadIdx.x),
                      warp_lanes);
    }
    points.load(source);
    if (source.end - source.begin < count) {
      const T before = job.hold_ends ? in[0] : 0;
      const T after = job.hold_ends ? in[(job.in.length - 1) * job.in.point_stride] : 0;
      for (int p = 0; p < source.begin; ++p) points.own()[p] = before;
      for (int p = source.end; p < count; ++p) points.own()[p] = after;
    }
    __syncwarp();
    for (int group = 0; group < groups; ++group) {
      add_group(points.values + __shfl_sync(all_lanes, own_first, group), grid.point_pitch,
                weights + group * grid.weight_pitch, __shfl_sync(all_lanes, own_count, group),
                outputs.values + group * gpu_band_rows, grid.output_pitch);
    }
  }
  outputs.store(strand_of(part_of(job.out, line), job.out.point_stride,
                          first_group * gpu_band_rows + skipped - job.out.first, groups * gpu_band_rows,
                          {0, active ? job.out.length : 0}));
}

// The phase form. A thread holds consecutive outputs, and slides one phase's taps at a time over that phase's points.

template <int outputs, class T>
__device__ __forceinline__ void slide_block(const T* taps_in_memory, const T* points, T (&sums)[outputs]) {
  T taps[phase_block];
  load_wide<phase_block>(taps_in_memory, taps);
#pragma unroll
  for (int k = 0; k < outputs; ++k) {
    T sum = 0;  // Apart from the total, which many small terms would wear down.
#pragma unroll
    for (int j = 0; j < phase_block; ++j) sum += taps[j] * points[k + j];
    sums[k] += sum;
  }
}

template <class T>
__device__ __forceinline__ T extended(const PhaseJob<T>& job, const T* line, Index point) {
  const Index nearest = std::clamp<Index>(point, 0, job.in.length - 1);
  return nearest == point || job.hold_ends ? line[nearest * job.in.point_stride] : 0;
}

/// Threads that read 16 bytes at this spacing have no bank conflicts.
constexpr int row_outputs = 12;
constexpr int row_tile = warp_lanes * row_outputs;

/// A warp sorts `batch` phases of its tile of a row into shared memory at a time, [phase][point].
template <class T>
__global__ void __launch_bounds__(128) filter_rows(const PhaseJob<T> job, Index tiles, int batch, int pitch) {
  const Index line = warp_number() / tiles;
  if (line >= job.in.count()) return;
  const Index done = (warp_number() - line * tiles) * row_tile;
  const int count = static_cast<int>(std::min<Index>(job.out.length - done, Index{row_tile}));
  const int lane = static_cast<int>(threadIdx.x);
  const Index set = job.set_of(line);
  const T* in = job.in.line(line);
  const Index origin = (job.out.first + done) * job.down + job.leads[set] - job.in.first;
  const int per_phase = static_cast<int>(round_up(count, row_outputs)) + job.blocks * phase_block;
  T* shared = warp_shared<T>(batch * pitch);

  T sums[row_outputs] = {};
  const Range phases = share_of(job.down);
  for (Index first = phases.begin; first < phases.end; first += batch) {
    const int present = static_cast<int>(std::min<Index>(batch, phases.end - first));
    const int step = warp_lanes / present;
    __syncwarp();
    if (lane < step * present) {
      const int stride = step * static_cast<int>(job.down);
      T* row = shared + lane % present * pitch;
      int m = lane / present;
      Index point = origin + m * job.down + first + lane % present;
      for (; m < per_phase && point < 0; m += step, point += stride) row[m] = extended(job, in, point);
      int inside = per_phase;
      if (point + (per_phase - m) * job.down > job.in.length) {
        inside = m + static_cast<int>(ceil_div(std::max<Index>(job.in.length - point, 0), job.down));
      }
      const T* from = in + point;
#pragma unroll 8
      for (int left = (inside - m + step - 1) / step; left > 0; --left, m += step, from += stride) {
        start_copy(row + m, from);
      }
      if (m < per_phase) {
        const T after = extended(job, in, job.in.length);
        for (; m < per_phase; m += step) row[m] = after;
      }
    }
    finish_copies();
    if (lane * row_outputs >= count) continue;
    const T* taps = job.taps_of(set, first);
    for (int phase = 0; phase < present; ++phase) {
      for (int block = 0; block < job.blocks; ++block, taps += phase_block) {
        T points[row_outputs + phase_block];
        load_wide<row_outputs + phase_block>(shared + phase * pitch + lane * row_outputs + block * phase_block, points);
        slide_block(taps, points, sums);
      }
    }
  }

  __syncwarp();
#pragma unroll
  for (int k = 0; k < row_outputs; ++k) shared[lane * row_outputs + k] = sums[k];
  __syncwarp();
  T* out = part_of(job.out, line) + done;
#pragma unroll
  for (int k = 0; k < row_tile; k += warp_lanes) {
    if (k + lane < count) out[k + lane] = shared[k + lane];
  }
}

template <class T>
constexpr int column_outputs = 64 / sizeof(T);
constexpr int column_threads = 256;

/// Threads along x take adjacent lines, and those along y consecutive outputs, whose shared points meet in the cache.
template <class T>
__global__ void __launch_bounds__(column_threads, 2) filter_columns(const PhaseJob<T> job, unsigned blocks_across) {
  constexpr int outputs = column_outputs<T>;
  constexpr int window = outputs + phase_block - 1;
  const Index line = Index{blockIdx.x % blocks_across} * blockDim.x + threadIdx.x;
  const Index done = (Index{blockIdx.x / blocks_across} * blockDim.y + threadIdx.y) * outputs;
  if (line >= job.in.count() || done >= job.out.length) return;
  const Index set = job.set_of(line);
  const T* in = job.in.line(line);
  const Index origin = (job.out.first + done) * job.down + job.leads[set] - job.in.first;
  const Index stride = job.down * job.in.point_stride;

  T sums[outputs] = {};
  const Range phases = share_of(job.down);
  const T* taps = job.taps_of(set, phases.begin);
  for (Index phase = phases.begin; phase < phases.end; ++phase) {
    for (int block = 0; block < job.blocks; ++block, taps += phase_block) {
      const Index first = origin + phase + block * phase_block * job.down;
      T points[window];
      if (first >= 0 && first + (window - 1) * job.down < job.in.length) {
        const T* from = in + first * job.in.point_stride;
#pragma unroll
        for (int m = 0; m < window; ++m, from += stride) points[m] = __ldg(from);
      } else {
#pragma unroll
        for (int m = 0; m < window; ++m) points[m] = extended(job, in, first + m * job.down);
      }
      slide_block(taps, points, sums);
    }
  }
  T* out = part_of(job.out, line) + done * job.out.point_stride;
  const int count = static_cast<int>(std::min<Index>(job.out.length - done, Index{outputs}));
#pragma unroll
  for (int k = 0; k < outputs; ++k, out += job.out.point_stride) {
    if (k < count) *out = sums[k];
  }
}

template <class T>
void launch_rows(GpuContext& gpu, const PhaseJob<T>& whole_job) {
  const Index tiles = ceil_div(whole_job.out.length, row_tile);
  const Index warps = tiles * whole_job.in.count();
  // Batches of 8 read whole sectors and keep the tile small.
  const int batch = static_cast<int>(whole_job.down <= 12 ? whole_job.down : 8);
  // An odd multiple of four spreads the phases over the banks.
  const int pitch = (row_tile + whole_job.blocks * phase_block) | 4;
  sum_in_parts(gpu, whole_job, most_sum_parts(1, whole_job.down), warps, [&](const PhaseJob<T>& job, Index parts) {
    launch_warps(gpu, filter_rows<T>, warps, parts, Index{sizeof(T)} * batch * pitch, job, tiles, batch, pitch);
  });
}

template <class T>
void launch_columns(GpuContext& gpu, const PhaseJob<T>& whole_job) {
  const Index lines = whole_job.in.count();
  const Index runs = ceil_div(whole_job.out.length, column_outputs<T>);
  Index width = lines > 16 ? warp_lanes : lines;
  while (width < lines && column_threads / width >= 2 * runs) width *= 2;
  const dim3 block(static_cast<unsigned>(width), static_cast<unsigned>(column_threads / width));
  const unsigned across = blocks_for(lines, block.x);
  const Index warps = ceil_div(lines * runs, warp_lanes);
  sum_in_parts(gpu, whole_job, most_sum_parts(1, whole_job.down), warps, [&](const PhaseJob<T>& job, Index parts) {
    gpu.launch(filter_columns<T>, dim3(across * blocks_for(runs, block.y), static_cast<unsigned>(parts)), block, 0, job,
               across);
  });
}

}  // namespace

template <class T>
void band_gpu(Context& context, const BandJob<T>& whole_job) {
  GpuContext& gpu = gpu_of(context);
  const BandLayout& band = whole_job.band;
  const Index lines = whole_job.in.count();
  const BandSegments segments(band, {whole_job.out.first, whole_job.out.first + whole_job.out.length}, lines,
                              warp_lanes);
  const Index group_points = std::min<Index>(band.window, band_piece<T>);
  const Index most_groups = std::min<Index>(most_run_groups, 2 * band_piece<T> / group_points);
  const Index run_groups = std::min(band.groups_within(band_piece<T>, most_groups), segments.groups);
  const Index reach = band.dense ? 0 : ceil_div((run_groups - 1) * gpu_band_rows * band.down, band.up);
  const BandGrid grid{segments,
                      ceil_div(lines * segments.count, warp_lanes),
                      static_cast<int>(run_groups),
                      static_cast<int>(std::min<Index>(band.window + reach, band_piece<T>)) | 1,
                      static_cast<int>(run_groups) * gpu_band_rows | 1,
                      static_cast<int>(group_points) * gpu_band_rows};
  const Index warps = grid.bundles * ceil_div(segments.groups, run_groups);
  sum_in_parts(gpu, whole_job, most_sum_parts(band.up, band.down), warps, [&](const BandJob<T>& job, Index parts) {
    launch_warps(gpu, filter_band<T>, warps, parts, Index{sizeof(T)} * grid.shared_values(), job, grid);
  });
}

template <class T>
void phases_gpu(Context& context, const PhaseJob<T>& job) {
  if (job.in.rows() && job.out.rows() && job.out.length >= fewest_phase_outputs(true) / 4) {
    launch_rows(gpu_of(context), job);
  } else {
    launch_columns(gpu_of(context), job);
  }
}

template void band_gpu(Context&, const BandJob<float>&);
template void band_gpu(Context&, const BandJob<double>&);
template void phases_gpu(Context&, const PhaseJob<float>&);
template void phases_gpu(Context&, const PhaseJob<double>&);

}  // namespace framepipe
