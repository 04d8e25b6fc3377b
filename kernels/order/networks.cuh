// Sorting networks. Every index is a constant, so the values stay in registers.
#pragma once

#include "kernels/order/keys.hpp"

namespace framepipe::order {

template <class T>
__device__ __forceinline__ void put_in_order(T& low, T& high) {
  const T least = fmin(low, high);
  high = fmax(low, high);
  low = least;
}

/// Batcher's odd-even merge sort.
template <int size, int merged = 1, int gap = 1, class T>
__device__ __forceinline__ void sort_registers(T (&x)[size]) {
#pragma unroll
  for (int i = gap % merged; i + gap < size; ++i) {
    if ((i - gap % merged) / gap % 2 == 0 && (i ^ (i + gap)) < 2 * merged) put_in_order(x[i], x[i + gap]);
  }
  if constexpr (gap > 1) {
    sort_registers<size, merged, gap / 2>(x);
  } else if constexpr (2 * merged < size) {
    sort_registers<size, 2 * merged, 2 * merged>(x);
  }
}

/// For values that, seen as a ring, rise once and fall once. Their number is a power of two.
template <int size, int gap = size / 2, class T>
__device__ __forceinline__ void sort_bitonic(T (&x)[size]) {
  if constexpr (gap > 0) {
#pragma unroll
    for (int i = 0; i < size; ++i) {
      if ((i & gap) == 0) put_in_order(x[i], x[i + gap]);
    }
    sort_bitonic<size, gap / 2>(x);
  }
}

/// Turns missing values into +inf and -inf in turn, which keeps the median of an even number of slots in the middle.
template <class T>
class Padding {
 public:
  __device__ __forceinline__ T applied(T x) {
    if (is_missing(x)) {
      x = next_;
      next_ = -next_;
    }
    return x;
  }
  /// From the two middle slots.
  __device__ __forceinline__ Level<T> median(T low, T high) const {
    return level_between(low, next_ > 0 ? high : low, T{0.5});
  }

 private:
  T next_ = std::numeric_limits<T>::infinity();
};

}  // namespace framepipe::order
