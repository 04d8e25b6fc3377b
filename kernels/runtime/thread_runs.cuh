// Runs as in line_runs.cuh, for kernels that move so many that the cache's rate counts. Along rows, a warp moves the
// adjacent runs of its threads together, value by value, and sorts them out in shared memory.
#pragma once

#include "kernels/runtime/line_runs.cuh"

namespace framepipe {

/// For float32. Along rows, all threads of a warp make each call together.
template <bool rows>
class ThreadRuns {
 public:
  static constexpr int size = run_length<float>;
  static constexpr int staged_per_warp = 33 * size;

  /// Only rows use `staging`, which has `staged_per_warp` values for each warp.
  __device__ explicit ThreadRuns(float* staging)
      : lane_(rows ? threadIdx.x % 32 : 0), staged_(staging + threadIdx.x / 32 * staged_per_warp) {}

  /// Whether this thread, or one that moves its run with it, has points before `end`.
  __device__ bool any_before(Index start, Index end) const { return start - lane_ * size < end; }

  /// Points outside the line read as 0. The run is in its place only after `arrange`, which waits for it.
  __device__ __forceinline__ void fetch(LineSpan<const float> line, Index start, float (&x)[size]) const {
    const Index first = start - lane_ * (size - 1);
    const Index stride = rows ? step : line.stride;
    const float* from = line.data + (rows ? first : first * stride);
    if (line.holds(first, span)) {
#pragma unroll
      for (int j = 0; j < size; ++j, from += stride) x[j] = __ldg(from);
    } else {
      const unsigned inside = inside_mask(first, line.length);
#pragma unroll
      for (int j = 0; j < size; ++j, from += stride) x[j] = (inside >> j & 1) != 0 ? __ldg(from) : 0;
    }
  }

  __device__ __forceinline__ void arrange(float (&x)[size]) const {
    if constexpr (rows) exchange<33, 1>(staged_ + lane_, own_run(), x);
  }

  /// Leaves out points outside the line, and missing values if `only_present`. `y` is used up.
  __device__ __forceinline__ void store(LineSpan<float> line, Index start, float (&y)[size],
                                        bool only_present = false) const {
    if constexpr (rows) exchange<1, 33>(own_run(), staged_ + lane_, y);
    const Index first = start - lane_ * (size - 1);
    const Index stride = rows ? step : line.stride;
    float* to = line.data + (rows ? first : first * stride);
    if (!only_present && line.holds(first, span)) {
#pragma unroll
      for (int j = 0; j < size; ++j, to += stride) __stcs(to, y[j]);
    } else {
      const unsigned inside = inside_mask(first, line.length);
#pragma unroll
      for (int j = 0; j < size; ++j, to += stride) {
        if ((inside >> j & 1) != 0 && !(only_present && is_missing(y[j]))) __stcs(to, y[j]);
      }
    }
  }

 private:
  /// Between the points that one thread moves.
  static constexpr int step = rows ? 32 : 1;
  static constexpr int span = (size - 1) * step + 1;

  __device__ static unsigned inside_mask(Index first, Index length) {
    constexpr int bits = rows ? 5 : 0;
    return RunBounds<size>(first >> bits, (length - (first & (step - 1)) + step - 1) >> bits).mask();
  }
  /// A gap after every 32 values keeps both ways through them free of bank conflicts.
  __device__ float* own_run() const { return staged_ + lane_ * size + lane_ / 2; }

  template <int to_step, int from_step>
  __device__ __forceinline__ static void exchange(float* to, const float* from, float (&x)[size]) {
#pragma unroll
    for (int j = 0; j < size; ++j) to[j * to_step] = x[j];
    __syncwarp();
#pragma unroll
    for (int j = 0; j < size; ++j) x[j] = from[j * from_step];
    __syncwarp();
  }

  int lane_;
  float* staged_;
};

}  // namespace framepipe
