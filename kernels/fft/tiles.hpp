// The kinds of tile that `Transform` chooses from, and the sizes that they and its scratch estimate agree on.
#pragma once

#include "base/function_ref.hpp"
#include "kernels/fft/transform.hpp"

namespace framepipe::fft {

/// float32 at smooth sizes, one row in each SIMD lane.
void run_on_lanes(Context& context, const Transform& transform, const Job<float>& job);
Index lane_count();

/// float32 at smooth sizes, in shared memory. Returns false if this GPU has too little of it.
bool run_in_shared_memory(Context& context, const Transform& transform, const Job<float>& job);
inline constexpr Index most_shared_points = 16384;

/// Longer filters at such sizes, with a pass through memory either side. Returns false if the size does not divide so.
bool run_by_residues(Context& context, const Transform& transform, const FilterJob<float>& job);
inline constexpr Index most_residue_size = 20 * most_shared_points;
struct ResidueJob;
bool row_fits_shared_memory(Context& context, const Transform& transform);
void run_in_shared_memory(Context& context, const Transform& transform, const ResidueJob& job);

/// Any size and precision. cpu_batch.hpp has the CPU's form.
template <class T>
void run_with_cufft(Context& context, const Transform& transform, const Job<T>& job);

/// The slots from one row of a batch to the next: room for a Nyquist bin, and aligned.
inline Index batch_pitch(const Transform& transform) { return round_up(transform.points() + 1, 4); }
/// The rows in such a batch. A CPU's stays in cache from step to step; a GPU's outlasts the gaps between its kernels.
Index batch_rows(Backend backend, const Transform& transform, Index rows);

/// The CPU threads that share a job. Small jobs get one, since the engine already runs many of those at once.
Index worker_count(const Transform& transform, Index rows, bool sums);
/// Calls `work(worker, range)` for equal shares of `tiles`, in parallel.
void share_tiles(Index tiles, Index workers, FunctionRef<void(Index, Range)> work);

}  // namespace framepipe::fft
