// A thread filters a run of chunks of one line, and slides the taps over each while it lies in shared memory. The
// partial sums pass from chunk to chunk in registers, so only the chunk before a run is filtered twice.
#include "kernels/iir/filter_chunk.cuh"

namespace framepipe {
namespace {

constexpr int taps = most_sliding_taps;
/// More would not have the registers.
constexpr Index most_resident_warps = 12;
constexpr Index fewest_run_chunks = 32;
constexpr Index most_waves = 8;
/// Rows are stored in whole sectors, as memory would read a part of one back. The rest waits in front of the next
/// chunk.
constexpr int sector_values = 8;
constexpr int pitch = chunk_pitch + sector_values;
constexpr int tile_values = warp_lanes * pitch;

/// Taps that all lines share come as an argument. They then take no registers, whose banks would hold up the sums.
template <bool shared>
__global__ void __launch_bounds__(warp_lanes, most_resident_warps)
    filter_and_slide(const __grid_constant__ IirJob<float, float> job, const ChunkRecords<float> records,
                     const PhaseJob<float> fir, const Range chunks, const ChunkRange runs,
                     const __grid_constant__ SlidingTaps common) {
  const auto [line, run, exists] = runs.place(warp_number() * warp_lanes + threadIdx.x);
  const Index begin = chunks.begin + chunks.size() * run / runs.chunks.size();
  const Index end = chunks.begin + chunks.size() * (run + 1) / runs.chunks.size();
  const StrandTile<float, most_chunk_points> tile{warp_shared<float>(tile_values) + sector_values, pitch};
  const Index set = fir.set_of(line);
  // A result is complete at its newest point.
  const auto first_newest_of = [&](Index own) {
    return fir.out.first + fir.leads[own] + fir.length - 1 - job.in.first;
  };
  const Index first_newest = first_newest_of(set);
  // All runs must agree on this, so the first line decides.
  const auto first_place =
      reinterpret_cast<std::uintptr_t>(fir.out.data) / sizeof(float) - first_newest_of(fir.first_set);
  const int held = runs.rows ? static_cast<int>(first_place % sector_values) : 0;

  const int unused = taps - static_cast<int>(fir.length);
  float weights[taps];
#pragma unroll
  for (int j = 0; j < taps; ++j) weights[j] = shared ? common[j] : j < unused ? 0 : fir.taps_of(set, 0)[j - unused];
  float sums[taps] = {};

  const Index longest = ceil_div(chunks.size(), runs.chunks.size());
  for (Index chunk = begin - 1; chunk < begin + longest; ++chunk) {
    // Threads with nothing to do filter some chunk all the same, since full tiles load fastest.
    __syncwarp();
    filter_chunk(job, records, tile, {line, std::clamp<Index>(chunk, 0, records.all.chunks.end - 1), true});
    float* own = tile.own();
#pragma unroll 8
    for (int p = 0; p < most_chunk_points; ++p) {
      const float x = own[p];
#pragma unroll
      for (int j = taps - 1; j > 0; --j) sums[j] = sums[j - 1] + weights[j] * x;
      sums[0] = weights[0] * x;
      own[p] = sums[taps - 1];
    }
    if (chunk >= begin) {
      decltype(tile){tile.values - held, pitch}.store(
          strand_of(fir.out.line(line), fir.out.point_stride, chunk * most_chunk_points - held - first_newest,
                    exists && chunk < end ? most_chunk_points : 0, {0, fir.out.length}));
    }
    __syncwarp();
#pragma unroll
    for (int p = -sector_values; p < 0; ++p) own[p] = own[p + most_chunk_points];
  }
}

}  // namespace

void sliding_iir_gpu(Context& context, const TappedJob& job, const PhaseJob<float>& fir,
                     const std::optional<SlidingTaps>& common, Range points) {
  GpuContext& gpu = gpu_of(context);
  const ChunkRecords<float> records = states_and_ends(gpu, job, 0);
  constexpr Index tile_bytes = sizeof(float) * tile_values;
  const GpuProperties& chip = gpu.properties();
  const Index resident =
      std::min(chip.shared_bytes_per_block / tile_bytes, most_resident_warps) * warp_lanes * chip.multiprocessors;
  const Range chunks{points.begin / most_chunk_points, ceil_div(points.end + sector_values, most_chunk_points)};
  const Index lines = records.all.lines;
  // Runs are long, so they must come out even in waves that fill the chip.
  const Index waves = std::clamp<Index>(lines * chunks.size() / (resident * fewest_run_chunks), 1, most_waves);
  const ChunkRange runs{lines, {0, std::clamp<Index>(waves * resident / lines, 1, chunks.size())}, records.all.rows};
  gpu.launch(common ? filter_and_slide<true> : filter_and_slide<false>, blocks_for(runs.count(), warp_lanes),
             warp_lanes, tile_bytes, job.filter, records, fir, chunks, runs, common.value_or(SlidingTaps{}));
}

}  // namespace framepipe
