// Kernels in which each thread holds a run of consecutive points of one line in registers. Along rows a run moves in
// 16-byte pieces at any alignment; across columns, neighbouring threads take neighbouring lines.
#pragma once

#include <algorithm>

#include "kernels/runtime/gpu.cuh"
#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe {

template <class V>
inline constexpr int run_length = sizeof(V) == 4 ? 16 : 8;

/// One line.
template <class V>
struct LineSpan {
  V* data;
  Index stride;
  Index length;

  __device__ V& operator[](Index point) const { return data[point * stride]; }
  __device__ bool holds(Index start, Index points) const { return start >= 0 && start + points <= length; }
  __device__ LineSpan up_to(Index end) const { return {data, stride, min(length, end)}; }
};

template <class V>
__device__ __forceinline__ LineSpan<V> span_of(const Lines<V>& lines, Index number) {
  return {lines.line(number), lines.point_stride, lines.length};
}

/// Gives each of `runs` pieces of each line a number, in the order in which threads should take them: strips of
/// `width` lines, one after the other, so that what a thread shares with the next piece is still in cache.
struct RunGrid {
  static constexpr int threads = 128;

  Index lines;
  Index runs;
  int width;

  template <class V>
  RunGrid(const Lines<V>& layout, Index runs_per_line)
      : lines(layout.count()),
        runs(runs_per_line),
        width(layout.rows() ? 1 : static_cast<int>(std::min<Index>(lines, threads))) {}

  Index size() const { return round_up(lines, width) * runs; }
  unsigned blocks() const { return blocks_for(size(), threads); }

  struct Place {
    Index line;  ///< Past the last line for spare threads.
    Index run;
  };
  __device__ Place place(Index number) const {
    const Index row = width == 1 ? number : number / width;
    const Index strip = row / runs;
    return {strip * width + (number - row * width), row - strip * runs};
  }
  __device__ Place own_place() const { return place(Index{blockIdx.x} * threads + threadIdx.x); }
};

/// The part of the run from `start` that lies in a line of `length`.
template <int size>
struct RunBounds {
  int begin;
  int end;

  __device__ RunBounds(Index start, Index length)
      : begin(static_cast<int>(min(max(-start, Index{0}), Index{size}))),
        end(static_cast<int>(min(max(length - start, Index{0}), Index{size}))) {}
  __device__ unsigned mask() const { return ((1U << end) - 1) & ~((1U << begin) - 1); }
};

/// Keeps the `if` that it stands in a real branch. The compiler would rather run a whole unrolled body as selects.
__device__ __forceinline__ void keep_branch() { asm volatile(""); }

/// x[j] = x[j + by], for `by` below `Wide<V>::size`, with constant indices only.
template <int size, class V>
__device__ __forceinline__ void shift_registers(V (&x)[size], int by) {
#pragma unroll
  for (int step = 1; step < Wide<V>::size; step *= 2) {
    if ((by & step) == 0) continue;
#pragma unroll
    for (int j = 0; j + step < size; ++j) x[j] = x[j + step];
  }
}

template <class V>
__device__ __forceinline__ int misalignment(const V* pointer) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(pointer) / sizeof(V) % Wide<V>::size);
}

template <int pieces, class V>
__device__ __forceinline__ void load_pieces(const V* aligned, V* values) {
#pragma unroll
  for (int k = 0; k < pieces; ++k) {
    const int4 piece = __ldca(reinterpret_cast<const int4*>(aligned) + k);
    memcpy(values + k * Wide<V>::size, &piece, sizeof piece);
  }
}

/// Points outside the line read as `outside`. No wide load reaches beyond the line, where a caller's array may end.
template <int size, class V>
__device__ __forceinline__ void load_run(LineSpan<const V> line, Index start, V outside, V (&x)[size]) {
  constexpr int wide = Wide<V>::size;
  const V* from = line.data + start * line.stride;
  if (!line.holds(start, size)) {
    const unsigned inside = RunBounds<size>(start, line.length).mask();
#pragma unroll
    for (V& value : x) value = outside;
    if (inside == 0) return;
#pragma unroll
    for (int j = 0; j < size; ++j, from += line.stride) {
      if ((inside >> j & 1) != 0) x[j] = *from;
    }
  } else if (const int skipped = misalignment(from);
             wide > 1 && line.stride == 1 && (skipped == 0 || line.holds(start - skipped, size + wide))) {
    if (skipped == 0) return load_pieces<size / wide>(from, x);
    V loaded[size + wide];
    load_pieces<size / wide + 1>(from - skipped, loaded);
    shift_registers(loaded, skipped);
#pragma unroll
    for (int j = 0; j < size; ++j) x[j] = loaded[j];
  } else {
#pragma unroll
    for (int j = 0; j < size; ++j, from += line.stride) x[j] = *from;
  }
}

/// The intrinsic keeps each piece one store. The compiler splits a plain assignment here, which is five times slower.
template <int pieces, class V>
__device__ __forceinline__ void store_pieces(V* aligned, const V* values) {
#pragma unroll
  for (int k = 0; k < pieces; ++k) {
    int4 piece;
    memcpy(&piece, values + k * Wide<V>::size, sizeof piece);
    __stwb(reinterpret_cast<int4*>(aligned) + k, piece);
  }
}

/// Points outside the line are left out. `y` is used up.
template <int size, class V>
__device__ __forceinline__ void store_run(LineSpan<V> line, Index start, V (&y)[size]) {
  constexpr int wide = Wide<V>::size;
  V* to = line.data + start * line.stride;
  if (wide > 1 && line.stride == 1 && line.holds(start, size)) {
    const int tail = misalignment(to);
    if (tail == 0) return store_pieces<size / wide>(to, y);
    const int head = wide - tail;
#pragma unroll
    for (int j = 0; j < wide - 1; ++j) {
      if (j < head) to[j] = y[j];
      if (j < tail) to[size - 1 - j] = y[size - 1 - j];
    }
    shift_registers(y, head);
    store_pieces<size / wide - 1>(to + head, y);
  } else {
    const unsigned inside = RunBounds<size>(start, line.length).mask();
#pragma unroll
    for (int j = 0; j < size; ++j, to += line.stride) {
      if ((inside >> j & 1) != 0) *to = y[j];
    }
  }
}

}  // namespace framepipe
