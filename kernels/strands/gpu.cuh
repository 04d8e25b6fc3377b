// A strand is a stretch of one line that one thread works on. A warp moves its 32 strands between rows or columns and
// shared memory with coalesced accesses, whatever their alignment.
#pragma once

#include <cuda_pipeline.h>

#include <algorithm>
#include <type_traits>

#include "kernels/runtime/gpu.cuh"

namespace framepipe {

inline constexpr int warp_lanes = 32;
inline constexpr unsigned all_lanes = 0xffffffffU;

/// Queues a copy to shared memory; `finish_copies` waits for those of the warp.
template <class T, class C>
__device__ __forceinline__ void start_copy(C* to_shared, const T* from) {
  if constexpr (std::is_same_v<T, C>) {
    __pipeline_memcpy_async(to_shared, from, sizeof(T));
  } else {
    *to_shared = __ldg(from);
  }
}

/// Likewise for `count` aligned values, as one of a number of threads.
template <class T>
__device__ __forceinline__ void start_wide_copy(T* to_shared, const T* from, int count, int thread, int threads) {
  for (int i = thread * Wide<T>::size; i < count; i += threads * Wide<T>::size) {
    __pipeline_memcpy_async(to_shared + i, from + i, sizeof(Wide<T>));
  }
}

__device__ __forceinline__ void finish_copies() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncwarp();
}

template <class C>
__device__ __forceinline__ C* block_shared() {
  extern __shared__ Wide<std::byte> dynamic_shared[];
  return reinterpret_cast<C*>(dynamic_shared);
}

/// The calling warp's share of dynamic shared memory, in blocks of 32 x warps threads.
template <class C>
__device__ __forceinline__ C* warp_shared(int values) {
  return block_shared<C>() + threadIdx.y * values;
}

__device__ __forceinline__ Index warp_number() { return Index{blockIdx.x} * blockDim.y + threadIdx.y; }

/// Queues `warps` independent warps that each take `bytes` of shared memory, `parts` times over along the grid's y.
template <class... Parameters, class... Arguments>
void launch_warps(GpuContext& gpu, void (*kernel)(Parameters...), Index warps, Index parts, Index bytes,
                  Arguments&&... arguments) {
  // Small tiles share a block, since a multiprocessor holds few blocks. Large ones pack better alone.
  const Index per_block = std::clamp<Index>((20 << 10) / bytes, 1, 4);
  gpu.launch(kernel, dim3(blocks_for(warps, per_block), static_cast<unsigned>(parts)),
             dim3(warp_lanes, static_cast<unsigned>(per_block)), per_block * bytes,
             std::forward<Arguments>(arguments)...);
}

/// Points `begin` ... `end - 1` of a thread's strand, whose point p is at `start[p * stride]`.
template <class T>
struct Strand {
  T* start = nullptr;
  Index stride = 1;  ///< The same in all threads.
  int begin = 0;
  int end = 0;
};

/// The strand whose point 0 is point `origin` of a line, limited to `points` and to the line's `valid` points.
template <class T>
__device__ __forceinline__ Strand<T> strand_of(T* line, Index stride, Index origin, int points, Range valid) {
  const Index begin = std::clamp<Index>(valid.begin - origin, 0, points);
  const Index end = std::clamp<Index>(valid.end - origin, begin, points);
  return {line + origin * stride, stride, static_cast<int>(begin), static_cast<int>(end)};
}

/// Keeps the compiler from taking a global address apart, and putting it together again for each constant offset.
template <class T>
__device__ __forceinline__ T* settled(T* global) {
  asm("" : "+l"(global));
  __builtin_assume(__isGlobal(global));
  return global;
}

/// Shared memory for a warp's strands, [lane][point]. An odd pitch keeps both ways through it free of bank conflicts.
/// Rows move fastest if all have the same length, of more than half of `usual` and no more than it.
template <class C, int usual>
struct StrandTile {
  C* values;
  int pitch;

  __device__ C* own() const { return values + threadIdx.x * pitch; }

  template <class T>
  __device__ __forceinline__ void load(const Strand<const T>& strand) const {
    visit(strand, [](C* shared, const T* global) { start_copy(shared, global); });
    finish_copies();
  }

  /// Multiplies each point, in the precision of T, by its own one of `factors`.
  template <class T>
  __device__ __forceinline__ void scale(const Strand<const T>& factors) const {
    __syncwarp();
    visit(factors, [](C* shared, const T* global) { *shared = static_cast<T>(*shared) * __ldg(global); });
    __syncwarp();
  }

  template <class T>
  __device__ __forceinline__ void store(const Strand<T>& strand) const {
    __syncwarp();
    visit(strand, [](const C* shared, T* global) { *global = static_cast<T>(*shared); });
  }

 private:
  template <class T, class Move>
  __device__ __forceinline__ void visit(const Strand<T>& strand, Move move) const {
    const int lane = static_cast<int>(threadIdx.x);
    const auto start_of = [&](int owner) {
      return reinterpret_cast<T*>(__shfl_sync(all_lanes, reinterpret_cast<std::uintptr_t>(strand.start), owner));
    };
    if (strand.stride != 1 && strand.stride != -1) {
      T* global = strand.start + strand.begin * strand.stride;
      int p = strand.begin;
      // Narrow points pass through registers, so it takes many loads at once to keep the memory busy.
      if constexpr (sizeof(T) < sizeof(float)) {
        constexpr int batch = 40;
#pragma unroll 1
        for (; p + batch <= strand.end; p += batch) {
#pragma unroll
          for (int i = 0; i < batch; ++i, global += strand.stride) move(own() + p + i, global);
        }
      }
#pragma unroll 16
      for (; p < strand.end; ++p, global += strand.stride) move(own() + p, global);
    } else if (const int points = __shfl_sync(all_lanes, strand.end, 0);
               __all_sync(all_lanes, strand.begin == 0 && strand.end == points) && strand.stride == 1 &&
               points > usual / 2 && points <= usual) {
#pragma unroll 8
      for (int owner = 0; owner < warp_lanes; ++owner) {
        T* global = settled(start_of(owner) + lane);
        C* shared = values + owner * pitch + lane;
#pragma unroll
        for (int p = 0; p < usual; p += warp_lanes) {
          if (p + warp_lanes <= usual / 2 || lane + p < points) move(shared + p, global + p);
        }
      }
    } else {
      // Four strands at a time, so that short ones keep all threads busy.
      constexpr int team = 8;
      const int step = static_cast<int>(strand.stride);
      for (int owner = lane / team; owner < warp_lanes; owner += warp_lanes / team) {
        const int begin = __shfl_sync(all_lanes, strand.begin, owner) + lane % team;
        const int end = __shfl_sync(all_lanes, strand.end, owner);
        T* global = settled(start_of(owner));
#pragma unroll 4
        for (int p = begin; p < end; p += team) move(values + owner * pitch + p, global + p * step);
      }
    }
  }
};

}  // namespace framepipe
