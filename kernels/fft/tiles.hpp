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

// These are for float32 on a GPU too, and return false if they have no kernel for the job.

/// The commonest jobs on rows whose size is a power of two, in registers.
bool run_in_registers(Context& context, const Transform& transform, const Job<float>& job);
/// Long segments as matrices, with one trip through memory for the columns and one for the rows.
bool run_as_matrices(Context& context, const Transform& transform, const Job<float>& job);
/// The fan rule on rows whose size has a large prime factor, by convolutions in shared memory.
bool run_by_chirps(Context& context, const Transform& transform, const Job<float>& job);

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
