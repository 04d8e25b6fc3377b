// Applies a function to every value, on the CPU. map.cuh does the same on the GPU, with the same function objects.
//
// A function object has the types `In` and `Out` (void to only read), and is called with a value, or with a value and
// its Position. Each thread works on its own copy, and calls its `flush()`, if it has one, when done.
#pragma once

#include <atomic>
#include <type_traits>

#include "kernels/runtime/walk.hpp"

namespace framepipe {

template <class F>
concept Positional = std::is_invocable_v<F&, typename F::In, const Position&>;

template <class F>
Walk walk_for(const View& in, const View& out) {
  return Positional<F> ? walk_of(in, out) : merged(walk_of(in, out));
}

template <class F>
FRAMEPIPE_HD auto call_at(F& f, typename F::In x, const Walk& walk, Index i, Index j, Index k) {
  if constexpr (Positional<F>) {
    return f(x, walk.position(i, j, k));
  } else {
    return f(x);
  }
}

/// Adds to a counter that all threads of a back end share.
FRAMEPIPE_HD void add_to_counter(unsigned long long* counter, unsigned long long amount) {
  if (amount == 0) return;
#ifdef __CUDA_ARCH__
  atomicAdd(counter, amount);
#else
  std::atomic_ref(*counter) += amount;
#endif
}

/// Sets such a counter to 1. Most threads find it set already, and so need no atomic operation.
FRAMEPIPE_HD void raise_flag(unsigned long long* flag, unsigned long long raised) {
  if (raised == 0) return;
#ifdef __CUDA_ARCH__
  if (*flag == 0) atomicExch(flag, 1);
#else
  std::atomic_ref(*flag).store(1);
#endif
}

/// Asks for the start of a later row. Narrow tiles of a wide array are beyond the hardware's prefetcher.
template <class T>
FRAMEPIPE_HD void prefetch_row([[maybe_unused]] const T* row, [[maybe_unused]] Index values) {
#ifndef __CUDA_ARCH__
  constexpr Index per_line = 64 / sizeof(T);
  for (Index k = 0; k < values && k < 8 * per_line; k += per_line) __builtin_prefetch(row + k, 0, 2);
#endif
}

/// Likewise, unless the row is long enough for the hardware's prefetcher to find.
template <class T>
FRAMEPIPE_HD void prefetch_if_short(const T* row, Index values) {
  if (values * Index{sizeof(T)} <= 512) prefetch_row(row, values);
}

/// Always inlined, so that the loop is vectorised for the caller's instruction set.
template <class F>
inline __attribute__((always_inline)) void map_on_cpu(const View& in, const View& out, F f) {
  using In = typename F::In;
  using Out = typename F::Out;
  const Walk walk = walk_for<F>(in, out);
  const bool adjacent = walk.in_stride[2] == 1 && walk.out_stride[2] == 1;
  for (Index i = 0; i < walk.size[0]; ++i) {
    for (Index j = 0; j < walk.size[1]; ++j) {
      const In* from = walk.in_at<In>(i, j);
      if (j + 16 < walk.size[1]) prefetch_row(walk.in_at<In>(i, j + 16), walk.size[2]);
      if constexpr (std::is_void_v<Out>) {
        for (Index k = 0; k < walk.size[2]; ++k) call_at(f, from[k * walk.in_stride[2]], walk, i, j, k);
      } else if (Out* to = walk.out_at<Out>(i, j); adjacent) {
        for (Index k = 0; k < walk.size[2]; ++k) to[k] = call_at(f, from[k], walk, i, j, k);
      } else {
        for (Index k = 0; k < walk.size[2]; ++k) {
          to[k * walk.out_stride[2]] = call_at(f, from[k * walk.in_stride[2]], walk, i, j, k);
        }
      }
    }
  }
  if constexpr (requires { f.flush(); }) f.flush();
}

}  // namespace framepipe
