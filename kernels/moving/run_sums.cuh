// The moving sums of one thread's run, made only of terms inside each window: nothing is ever subtracted, so a burst
// leaves no trace in the windows that miss it.
#pragma once

#include "kernels/runtime/line_runs.cuh"
#include "kernels/runtime/squares.hpp"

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

/// Where the run starts that holds the first terms of the windows that end with the run from `last`.
template <int size, class Position>
__device__ __forceinline__ Position early_start(Position last, Position window) {
  return last - (window < size ? size : window - 1);
}

/// Adds to sums[j] the terms of the window that ends with late[j], apart from those that lie in every window of
/// `size` terms or more: the `window - size` just before `late`.
template <int size, class T, class Position>
__device__ __forceinline__ void add_run_ends(const T (&early)[size], const T (&late)[size], Position window,
                                             T (&sums)[size]) {
  if (window < size) {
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
}

/// Adds to sums[j] the `window` terms that end with term `last + j`, apart from the `left_out` terms just before
/// `last`. These lie in every window, and are at most `window - size`. `load(start, terms)` fetches `size` terms.
template <int size, class T, class Position, class Load>
__device__ __forceinline__ void add_run_sums(Load load, Position last, Position window, Position left_out,
                                             T (&sums)[size]) {
  T late[size];
  T early[size];
  load(last, late);
  load(early_start<size>(last, window), early);
  add_run_ends(early, late, window, sums);
  if (window < size) return;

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

/// How many points of a line of `length` those windows hold.
template <int size, class T>
__device__ __forceinline__ void count_points(Index last, Index window, Index length, T (&counts)[size]) {
#pragma unroll
  for (T& count : counts) count = static_cast<T>(window);
  if (last + 1 >= window && last + size <= length) return;
  keep_branch();
  const auto cut_before = static_cast<T>(window - 1 - last);
  const auto cut_after = static_cast<T>(last + 1 - length);
#pragma unroll
  for (int j = 0; j < size; ++j) counts[j] -= fmax(cut_before - j, T{0}) + fmax(cut_after + j, T{0});
}

/// For each point of a run, a bit that is set if its window is tiny, and one if it is huge.
struct OddWindows {
  unsigned bits = 0;

  __device__ void add(int point, Size size) {
    bits |= (size == Size::tiny ? 1U : size == Size::huge ? 1U << 16 : 0) << point;
  }
  /// Takes in those of `other` at the points that `mask` has set.
  __device__ void add(OddWindows other, unsigned mask) { bits |= other.bits & (mask | mask << 16); }
  __device__ unsigned of(Size size) const { return size == Size::tiny ? bits & 0xffffU : bits >> 16; }
};

template <class T, int size>
__device__ __forceinline__ OddWindows odd_windows(const T (&squares)[size]) {
  T least = squares[0];
  T most = squares[0];
#pragma unroll
  for (int j = 1; j < size; ++j) {
    least = fmin(least, squares[j]);
    most = fmax(most, squares[j]);
  }
  OddWindows odd;
  if (size_of_squares(least) != Size::tiny && size_of_squares(most) != Size::huge) return odd;
  keep_branch();
#pragma unroll
  for (int j = 0; j < size; ++j) odd.add(j, size_of_squares(squares[j]));
  return odd;
}

}  // namespace framepipe::moving
