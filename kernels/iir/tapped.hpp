// An IIR filter whose output goes on to an FIR filter without being stored, on the GPU.
#pragma once

#include <optional>

#include "kernels/iir/job.hpp"
#include "kernels/resample/forms.hpp"

namespace framepipe {

/// Results whose taps reach beyond the whole chunks need the filtered points: in `head` for those before, and in the
/// filter's `out` for those after.
struct TappedJob {
  IirJob<float, float> filter;
  Lines<float> head;
};

/// Chunks begin at multiples of the factor, and their readouts are their shares of the decimated points that they
/// reach.
struct ChunkDecimation {
  Lines<float> out;
  Index skipped;      ///< The decimated points from the first chunk's start to the first of `out`.
  int per_chunk;      ///< Chunk c starts at decimated point c * per_chunk,
  int first_readout;  ///< its first readout is this many from there,
  int readouts;       ///< and it has this many.
};

void decimating_iir_gpu(Context& context, const TappedJob& job, const ChunkDecimation& decimation);

/// A thread holds this many taps and their partial sums in registers.
inline constexpr int most_sliding_taps = 2 * phase_block;
/// The last is that of the newest point.
using SlidingTaps = std::array<float, most_sliding_taps>;

/// The `taps` keep the rate, and reach only the filtered `points`, which count from the job's first.
/// If all lines have the same, `common` repeats them.
void sliding_iir_gpu(Context& context, const TappedJob& job, const PhaseJob<float>& taps,
                     const std::optional<SlidingTaps>& common, Range points);

}  // namespace framepipe
