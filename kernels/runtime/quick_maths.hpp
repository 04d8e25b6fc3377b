// Roots and quotients for inner loops, where a GPU's correctly rounded ones would cost ten instructions each.
#pragma once

#include <cmath>

#include "base/shape.hpp"

namespace framepipe {

/// On a GPU in float32, the hardware's approximation: within two units in the last place.
template <class T>
FRAMEPIPE_HD T quick_root(T x) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) {
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
  } else {
    return sqrt(x);
  }
#else
  return std::sqrt(x);
#endif
}

/// Likewise, 1 / sqrt(x).
template <class T>
FRAMEPIPE_HD T quick_inverse_root(T x) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return sizeof(T) == 4 ? x : rsqrt(x);
#else
  return 1 / std::sqrt(x);
#endif
}

/// Likewise, for a divisor below 2^126.
template <class T>
FRAMEPIPE_HD T quick_quotient(T a, T b) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) {
    asm("div.approx.ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  } else {
    return a / b;
  }
#else
  return a / b;
#endif
}

}  // namespace framepipe
