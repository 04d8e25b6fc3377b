#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/runtime/values.hpp"

namespace framepipe {

/// A power of two near |x|, and its inverse. Squares scaled by it cannot leave T's range.
template <class T>
struct Exponent {
  T power;
  T inverse;

  FRAMEPIPE_HD explicit Exponent(Complex<T> x) {
    using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
    constexpr Bits unit = Bits{1} << (std::numeric_limits<T>::digits - 1);
    constexpr Bits mask = (2 * std::numeric_limits<T>::max_exponent - 1) * unit;
    const T size = std::abs(x.re) + std::abs(x.im);
    Bits bits = 0;
    memcpy(&bits, &size, sizeof bits);
    bits &= mask;
    const Bits inverse_bits = mask - unit - bits;
    memcpy(&power, &bits, sizeof bits);
    memcpy(&inverse, &inverse_bits, sizeof bits);
  }
};

}  // namespace framepipe
