// Floating-point values as unsigned integers of the same order, and levels that lie between two values.
#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/runtime/values.hpp"

namespace framepipe {

template <class T>
using KeyOf = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;

template <class T>
inline constexpr int key_bits = 8 * sizeof(T);

/// The key of every NaN: above that of any value.
template <class T>
inline constexpr KeyOf<T> missing_key = ~KeyOf<T>{0};

template <class T>
FRAMEPIPE_HD KeyOf<T> key_of(T x) {
  using Key = KeyOf<T>;
  Key bits;
  memcpy(&bits, &x, sizeof bits);
  const Key flipped = (Key{0} - (bits >> (key_bits<T> - 1))) | Key{1} << (key_bits<T> - 1);
  return is_missing(x) ? missing_key<T> : bits ^ flipped;
}

template <class T>
FRAMEPIPE_HD T value_of(KeyOf<T> key) {
  using Key = KeyOf<T>;
  const Key bits = key ^ (((key >> (key_bits<T> - 1)) - 1) | Key{1} << (key_bits<T> - 1));
  T x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

/// low + rest. Kept apart, since on a large offset the rounding of that sum would swamp x minus it.
template <class T>
struct Level {
  T low;
  T rest;

  FRAMEPIPE_HD T value() const { return low + rest; }
  FRAMEPIPE_HD T subtracted_from(T x) const { return (x - low) - rest; }
};

/// The level a share `weight` (below 1) of the way from `low` to `high`.
template <class T>
FRAMEPIPE_HD Level<T> level_between(T low, T high, T weight) {
  const T gap = high - low;
  const bool finite = gap <= std::numeric_limits<T>::max();
  const T blend = weight == 0 ? low : low * (1 - weight) + high * weight;
  return {finite ? low : blend, finite ? gap * weight : T{0}};
}

}  // namespace framepipe
