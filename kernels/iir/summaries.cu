#include <algorithm>

#include "kernels/iir/chunks.cuh"

namespace framepipe {
namespace {

/// A thread does this many values of each batch, for this many chunks.
constexpr int side = 4;
constexpr int most_warps = 12;

template <class C>
struct alignas(16) Four {
  C values[side];
};

template <class C>
__device__ __forceinline__ void store_sums(const ChunkRecords<C>& records, Index first_chunk, int value,
                                           const Four<C> (&sums)[side]) {
  if (value < records.state_values()) {
    C* states = value < records.size ? records.forward + value : records.backward + (value - records.size);
#pragma unroll
    for (int i = 0; i < side; ++i) {
      if (first_chunk + i < records.all.count()) {
        *reinterpret_cast<Four<C>*>(states + (first_chunk + i) * records.size) = sums[i];
      }
    }
    return;
  }
#pragma unroll
  for (int j = 0; j < side; ++j) {
    const int readout = value + j - records.state_values();
    if (readout < records.readout_count) {
      *reinterpret_cast<Four<C>*>(records.readouts + readout * records.readout_pitch() + first_chunk) = {
          {sums[0].values[j], sums[1].values[j], sums[2].values[j], sums[3].values[j]}};
    }
  }
}

/// A block keeps some batches of the weights, and each of its warps multiplies tile after tile of chunks by them.
/// Where a summary fills only half a batch, the threads of the other half take every second point, in two `shifts`.
template <int batches, int shifts, class T, class C>
__global__ void __launch_bounds__(most_warps* warp_lanes)
    summarise(const IirJob<T, C> job, const ChunkRecords<C> records, int first_batch) {
  const int batch_weights = job.chunk_points * summary_batch;
  const int lane = static_cast<int>(threadIdx.x);
  C* weights = block_shared<C>();
  start_wide_copy(weights, job.weights + first_batch * batch_weights, batches * batch_weights,
                  static_cast<int>(threadIdx.y) * warp_lanes + lane, static_cast<int>(blockDim.y) * warp_lanes);
  finish_copies();
  __syncthreads();

  const StrandTile<T, most_chunk_points> tile{
      reinterpret_cast<T*>(weights + batches * batch_weights) + threadIdx.y * chunk_tile_values, chunk_pitch};
  // Neighbouring threads share their weights, which halves the time that shared memory takes to hand those out.
  constexpr int chunk_groups = warp_lanes / side;
  constexpr int shift_lanes = warp_lanes / shifts;
  const int column = lane % shift_lanes / chunk_groups * side;
  const int shift = lane / shift_lanes;
  const int first_own = lane % chunk_groups * side;
  const T* x = tile.values + first_own * chunk_pitch;
  const Index step = Index{gridDim.x} * blockDim.y * warp_lanes;
  for (Index first = warp_number() * warp_lanes; first < records.all.count(); first += step) {
    const auto [line, chunk, exists] = records.all.place(first + lane);
    __syncwarp();
    load_points(job, tile, line, chunk * job.chunk_points, exists ? job.chunk_points : 0);
    if (job.anchored && exists) records.anchors[first + lane] = tile.own()[0];
    C anchors[side];
#pragma unroll
    for (int i = 0; i < side; ++i) anchors[i] = job.anchored ? x[i * chunk_pitch] : 0;

    Four<C> sums[batches][side] = {};
#pragma unroll 8
    for (int turn = 0; turn < job.chunk_points / shifts; ++turn) {
      const int p = turn * shifts + shift;
      C relative[side];
#pragma unroll
      for (int i = 0; i < side; ++i) relative[i] = x[i * chunk_pitch + p] - anchors[i];
#pragma unroll
      for (int batch = 0; batch < batches; ++batch) {
        const auto weight =
            *reinterpret_cast<const Four<C>*>(weights + batch * batch_weights + p * summary_batch + column);
#pragma unroll
        for (int i = 0; i < side * side; ++i) {
          sums[batch][i / side].values[i % side] += weight.values[i % side] * relative[i / side];
        }
      }
    }
    if constexpr (shifts == 2) {
#pragma unroll
      for (int i = 0; i < side * side; ++i) {
        C& sum = sums[0][i / side].values[i % side];
        sum += __shfl_xor_sync(all_lanes, sum, shift_lanes);
      }
      if (shift > 0) continue;
    }
#pragma unroll
    for (int batch = 0; batch < batches; ++batch) {
      store_sums(records, first + first_own, (first_batch + batch) * summary_batch + column, sums[batch]);
    }
  }
}

/// Does the batches from `first_batch` on, as many as `batches` at a time.
template <int batches, class T, class C>
void summarise_from(GpuContext& gpu, const IirJob<T, C>& job, const ChunkRecords<C>& records, int first_batch) {
  const GpuProperties& chip = gpu.properties();
  constexpr Index tile_bytes = sizeof(T) * chunk_tile_values;
  const Index weight_bytes = Index{sizeof(C)} * batches * job.chunk_points * summary_batch;
  const Index tiles = ceil_div(records.all.count(), warp_lanes);
  const Index warps = std::min({(chip.shared_bytes_per_block - weight_bytes) / tile_bytes, Index{most_warps},
                                ceil_div(tiles, chip.multiprocessors)});
  const int values = records.state_values() + records.readout_count;
  const Index all_batches = ceil_div(values, summary_batch);
  auto* kernel = summarise<batches, 1, T, C>;
  if constexpr (batches == 1 && std::is_same_v<C, float>) {
    if (2 * values <= summary_batch && job.chunk_points % 2 == 0) kernel = summarise<1, 2, T, C>;
  }
  for (; warps > 0 && first_batch + batches <= all_batches; first_batch += batches) {
    gpu.launch(kernel, std::min<unsigned>(blocks_for(tiles, warps), chip.multiprocessors),
               dim3(warp_lanes, static_cast<unsigned>(warps)), weight_bytes + warps * tile_bytes, job, records,
               first_batch);
  }
  if constexpr (batches > 1) summarise_from<batches - 1>(gpu, job, records, first_batch);
}

}  // namespace

template <class T, class C>
void summarise_chunks(GpuContext& gpu, const IirJob<T, C>& job, const ChunkRecords<C>& records) {
  summarise_from<sizeof(C) == sizeof(float) ? 3 : 1>(gpu, job, records, 0);
}

template void summarise_chunks(GpuContext&, const IirJob<float, float>&, const ChunkRecords<float>&);
template void summarise_chunks(GpuContext&, const IirJob<float, double>&, const ChunkRecords<double>&);
template void summarise_chunks(GpuContext&, const IirJob<double, double>&, const ChunkRecords<double>&);

}  // namespace framepipe
