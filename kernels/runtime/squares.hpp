// Sums of squares whose terms may lie beyond the type. The plain sum tells whether it can be trusted; if not, the same
// sum of values scaled by one fixed power of two can.
#pragma once

#include <cstdint>

#include "kernels/runtime/values.hpp"

namespace framepipe {

enum class Size : std::uint8_t { ordinary, tiny, huge };

template <class V>
inline constexpr bool is_float64 = sizeof(RealOf<V>) == 8;

/// Of the values whose plain squares add up to `sum`. Beside an ordinary sum, those that vanished do not count.
template <class T>
FRAMEPIPE_HD Size size_of_squares(T sum) {
  constexpr auto least = static_cast<T>(is_float64<T> ? 0x1p-900 : 0x1p-80);
  constexpr auto most = static_cast<T>(is_float64<T> ? 0x1p900 : 0x1p120);
  return sum < least ? Size::tiny : sum > most ? Size::huge : Size::ordinary;
}

/// What values of that size are multiplied by before they are squared.
template <class T>
FRAMEPIPE_HD T scale_of(Size size) {
  constexpr auto up = static_cast<T>(is_float64<T> ? 0x1p600 : 0x1p88);
  return size == Size::tiny ? up : size == Size::huge ? 1 / up : 1;
}

template <class T>
FRAMEPIPE_HD T inverse_scale_of(Size size) {
  return scale_of<T>(size == Size::tiny ? Size::huge : size == Size::huge ? Size::tiny : size);
}

}  // namespace framepipe
