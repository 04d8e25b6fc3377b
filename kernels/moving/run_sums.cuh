// The moving sums of one thread's run, made only of terms inside each window: nothing is ever subtracted, so a burst
// leaves no trace in the windows that miss it.
#pragma once

#include "kernels/runtime/line_runs.cuh"

namespace framepipe::moving {

/// In float32 within 2 units in the last place, at a fifth of the cost of an exact division.
__device__ __forceinline__ float reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ __forceinline__ double reciprocal(double x) { return 1 / x; }

/// a / b, or 0 where b is; as on the CPU, a denormal b counts as 0. A missing value stays missing.
__device__ __forceinline__ float quotient(float a, float b) {
  return a * (fabsf(b) < std::numeric_limits<float>::min() ? 0 : reciprocal(b));
}
__device__ __forceinline__ double quotient(double a, double b) { return b == 0 ? a * 0 : a / b; }

/// Adds to sums[j] the `window` terms that end with term `last + j`, apart from the `left_out` terms just before
/// `last`. These lie in every window, and are at most `window - size`. `load(start, terms)` fetches `size` terms.
template <int size, class T, class Position, class Load>
__device__ __forceinline__ void add_run_sums(Load load, Position last, Position window, Position left_out,
                                             T (&sums)[size]) {
  const bool within_run = window < size;
  T late[size];
  T early[size];
  load(last, late);
  load(last - (within_run ? size : window - 1), early);
  if (within_run) {
#pragma unroll
    for (int back = 0; back < size - 1; ++back) {
      if (back >= window) break;
#pragma unroll
      for (int j = 0; j < size; ++j)
        sums[j] += j >= back ? late[(j - back + size) % size] : early[(j - back + size) % size];
    }
    return;
  }

  T prefix = 0;
  T suffix = 0;
#pragma unroll
  for (int j = 0; j < size; ++j) {
    prefix += late[j];
    sums[j] += prefix;
    if (j == 0) continue;
    suffix += early[size - 1 - j];
    sums[size - 1 - j] += suffix;
  }
  T shared_by_all = 0;
#pragma unroll 1
  for (Position start = last - window + size; start < last - left_out; start += size) {
    load(start, late);
    if (start + size > last - left_out) {
      keep_branch();
      const auto wanted = static_cast<int>(last - left_out - start);
#pragma unroll
      for (int j = 0; j < size; ++j) late[j] = j < wanted ? late[j] : 0;
    }
    T sum = 0;
#pragma unroll
    for (const T term : late) sum += term;
    shared_by_all += sum;
  }
#pragma unroll
  for (T& sum : sums) sum += shared_by_all;
}

}  // namespace framepipe::moving
