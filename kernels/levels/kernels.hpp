#pragma once

#include "kernels/levels/maths.hpp"

namespace framepipe::levels {

/// `states` has `program.statistics` entries per line. With none, `in` holds whole lines, and may be int16.
void run_gpu(Context& context, const Program& program, const View& in, const View& out, const State* states);
/// The fits of all statistics, in scratch memory.
const State* whole_line_fits_gpu(Context& context, const Program& program, const View& in, Type working);
/// Runs the steps before statistic `round`, and adds to that statistic's sums.
void gather_gpu(Context& context, const Program& program, const View& in, Type working, State* states, int round);
void fit_gpu(Context& context, const Program& program, State* states, Index lines, int round);
Index gpu_scratch_bytes(const Shape& shape, Role along, int statistics);

/// Writes the weights of `points`, in `precision`.
void weights_gpu(Context& context, const Weights& weights, Range points, Index length, Scalar precision, void* table);
/// Raises one number per frame, in the view's precision, to the frame's largest magnitude.
void frame_peaks_gpu(Context& context, const View& in, std::byte* peaks, Index peak_stride_bytes);
void frame_peaks_cpu(const View& in, std::byte* peaks, Index peak_stride_bytes);

// The CPU takes one step at a time, since the engine keeps its tiles in cache. These run on the calling thread.
void apply_cpu(const LevelStep& step, const View& in, const View& out);
void gather_cpu(Kind kind, Role along, double centre, const View& in, bool missing, State* states);
/// With `stream`, the result is written past the cache.
void remove_cpu(Kind kind, Role along, double centre, const View& in, const View& out, const State* states,
                bool stream);
double peak_cpu(const View& in);

}  // namespace framepipe::levels
