#include <algorithm>

#include "kernels/iir/chunks.cuh"

namespace framepipe {
namespace {

constexpr int most_per_chunk = 32;
constexpr int block_warps = 2;
/// Reading the weights is the limit, so a thread uses them for several chunks.
template <int size>
constexpr int thread_chunks = size <= 8 ? 2 : 1;

template <int size>
struct alignas(16) State {
  float values[size];
};

template <int size>
__device__ __forceinline__ float dot(const State<size>& a, const State<size>& b) {
  float sum = 0;
#pragma unroll
  for (int i = 0; i < size; ++i) sum += a.values[i] * b.values[i];
  return sum;
}

/// A thread adds up the decimated points that lie in a chunk, from the shares of that chunk and its neighbours.
template <int size>
__global__ void __launch_bounds__(block_warps* warp_lanes)
    combine(const ChunkRecords<float> records, const float* __restrict__ state_readouts,
            const ChunkDecimation decimation) {
  constexpr int count = thread_chunks<size>;
  constexpr int warp_chunks = count * warp_lanes;
  const int per_chunk = decimation.per_chunk;
  const int pitch = per_chunk | 1;
  const int tile_values = warp_lanes * pitch;
  const int weight_values = 2 * size * decimation.readouts;
  float* tiles = warp_shared<float>(warp_chunks * (pitch + decimation.readouts)) + weight_values;
  float* sums = tiles + threadIdx.x * pitch;
  float* shares = tiles + warp_chunks * pitch + threadIdx.x;  // [readout][chunk]
  const Index first_number = warp_number() * warp_chunks + threadIdx.x;

  // Readout r of a neighbour is its share of point `first + r`. Those from `begin` to `end` lie in the own chunk.
  const auto for_each_neighbour = [&](auto visit) {
    const int last_readout = decimation.first_readout + decimation.readouts - 1;
    for (int away = -last_readout / per_chunk; away * per_chunk + decimation.first_readout < per_chunk; ++away) {
      Index numbers[count];
#pragma unroll
      for (int i = 0; i < count; ++i) {
        // Points that a missing neighbour would reach are not written, so any record can stand in for it.
        const Index neighbour = first_number + i * warp_lanes + away * records.all.chunk_step();
        numbers[i] = std::clamp<Index>(neighbour, 0, records.all.count() - 1);
      }
      const int first = away * per_chunk + decimation.first_readout;
      visit(numbers, first, max(first, 0), min(per_chunk, first + decimation.readouts));
    }
  };

  // Everything is asked for at once, since a wait for each readout would take most of the time.
  start_wide_copy(block_shared<float>(), state_readouts, weight_values, threadIdx.y * warp_lanes + threadIdx.x,
                  block_warps * warp_lanes);
  const Index readout_pitch = records.readout_pitch();
  for_each_neighbour([&](const Index(&numbers)[count], int first, int begin, int end) {
    const float* from = records.readouts + (begin - first) * readout_pitch;
#pragma unroll 4
    for (int readout = begin - first; readout < end - first; ++readout, from += readout_pitch) {
#pragma unroll
      for (int i = 0; i < count; ++i) start_copy(shares + readout * warp_chunks + i * warp_lanes, from + numbers[i]);
    }
  });
  ChunkRange::Place places[count];
#pragma unroll
  for (int i = 0; i < count; ++i) {
    places[i] = records.all.place(first_number + i * warp_lanes);
#pragma unroll 4
    for (int k = 0; k < per_chunk; ++k) sums[i * tile_values + k] = 0;
  }
  finish_copies();
  __syncthreads();

  const auto* weights = block_shared<const State<size>>();
  for_each_neighbour([&](const Index(&numbers)[count], int first, int begin, int end) {
    State<size> forward[count];
    State<size> backward[count] = {};
#pragma unroll
    for (int i = 0; i < count; ++i) {
      forward[i] = reinterpret_cast<const State<size>*>(records.forward)[numbers[i]];
      if (records.backward != nullptr) backward[i] = reinterpret_cast<const State<size>*>(records.backward)[numbers[i]];
    }
#pragma unroll 2
    for (int k = begin; k < end; ++k) {
      const int readout = k - first;
      const State<size> from_forward = weights[2 * readout];
      const State<size> from_backward = weights[2 * readout + 1];
      float totals[count];
#pragma unroll
      for (int i = 0; i < count; ++i) {
        totals[i] = sums[i * tile_values + k] + (shares[readout * warp_chunks + i * warp_lanes] +
                                                 (dot(from_forward, forward[i]) + dot(from_backward, backward[i])));
      }
#pragma unroll
      for (int i = 0; i < count; ++i) sums[i * tile_values + k] = totals[i];
    }
  });
#pragma unroll
  for (int i = 0; i < count; ++i) {
    const auto [line, chunk, exists] = places[i];
    StrandTile<float, most_per_chunk>{tiles + i * tile_values, pitch}.store(
        strand_of(decimation.out.line(line), decimation.out.point_stride, chunk * per_chunk - decimation.skipped,
                  exists ? per_chunk : 0, {0, decimation.out.length}));
  }
}

template <int size>
void launch_combine(GpuContext& gpu, const ChunkRecords<float>& records, const float* state_readouts,
                    const ChunkDecimation& decimation) {
  constexpr Index block_chunks = block_warps * warp_lanes * thread_chunks<size>;
  const Index values =
      2 * size * decimation.readouts + block_chunks * ((decimation.per_chunk | 1) + decimation.readouts);
  gpu.launch(combine<size>, blocks_for(records.all.count(), block_chunks), dim3(warp_lanes, block_warps),
             Index{sizeof(float)} * values, records, state_readouts, decimation);
}

}  // namespace

void decimating_iir_gpu(Context& context, const TappedJob& job, const ChunkDecimation& decimation) {
  GpuContext& gpu = gpu_of(context);
  const ChunkRecords<float> records = states_and_ends(gpu, job, decimation.readouts);
  const auto launch = records.size == 4   ? launch_combine<4>
                      : records.size == 8 ? launch_combine<8>
                                          : launch_combine<16>;
  launch(gpu, records, job.filter.state_readouts, decimation);
}

}  // namespace framepipe
