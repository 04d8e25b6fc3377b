#include <algorithm>

#include "kernels/iir/chunks.cuh"

namespace framepipe {
namespace {

constexpr int most_per_chunk = 32;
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
__global__ void __launch_bounds__(128)
    combine(const ChunkRecords<float> records, const float* __restrict__ state_readouts,
            const ChunkDecimation decimation) {
  constexpr int count = thread_chunks<size>;
  const int per_chunk = decimation.per_chunk;
  const int pitch = per_chunk | 1;
  const int tile_values = warp_lanes * pitch;
  float* tiles = warp_shared<float>(count * tile_values);
  float* sums = tiles + threadIdx.x * pitch;
  const Index first_number = warp_number() * count * warp_lanes + threadIdx.x;
  ChunkRange::Place places[count];
#pragma unroll
  for (int i = 0; i < count; ++i) {
    places[i] = records.all.place(first_number + i * warp_lanes);
    for (int k = 0; k < per_chunk; ++k) sums[i * tile_values + k] = 0;
  }

  const auto* weights = reinterpret_cast<const State<size>*>(state_readouts);
  const int last_readout = decimation.first_readout + decimation.readouts - 1;
  for (int away = -last_readout / per_chunk; away * per_chunk + decimation.first_readout < per_chunk; ++away) {
    State<size> forward[count];
    State<size> backward[count] = {};
    const float* shares[count];
#pragma unroll
    for (int i = 0; i < count; ++i) {
      // Points that a missing neighbour would reach are not written, so any record can stand in for it.
      const Index neighbour = first_number + i * warp_lanes + away * records.all.chunk_step();
      const Index number = std::clamp<Index>(neighbour, 0, records.all.count() - 1);
      forward[i] = reinterpret_cast<const State<size>*>(records.forward)[number];
      if (records.backward != nullptr) backward[i] = reinterpret_cast<const State<size>*>(records.backward)[number];
      shares[i] = records.readouts + number;
    }
    const int first = away * per_chunk + decimation.first_readout;
    const int end = min(per_chunk, first + decimation.readouts);
#pragma unroll 4
    for (int k = max(first, 0); k < end; ++k) {
      const int readout = k - first;
      const State<size> from_forward = weights[2 * readout];
      const State<size> from_backward = weights[2 * readout + 1];
#pragma unroll
      for (int i = 0; i < count; ++i) {
        sums[i * tile_values + k] += __ldg(shares[i] + readout * records.readout_pitch()) +
                                     (dot(from_forward, forward[i]) + dot(from_backward, backward[i]));
      }
    }
  }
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
  constexpr Index warp_chunks = thread_chunks<size> * warp_lanes;
  launch_warps(gpu, combine<size>, ceil_div(records.all.count(), warp_chunks), 1,
               Index{sizeof(float)} * warp_chunks * (decimation.per_chunk | 1), records, state_readouts, decimation);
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
