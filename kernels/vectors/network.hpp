// The sorting network of both back ends' local medians.
#pragma once

#include <bit>
#include <cstdint>

namespace framepipe::vectors {

/// Puts two values in order.
struct Exchange {
  std::int32_t low;
  std::int32_t high;
};

/// Calls `take` with each step of Batcher's odd-even merge sort of the values `first` to `end` - 1. It merges equal
/// halves whatever the size, so that the two middle values need little of the last merge.
template <class Take>
constexpr void for_each_exchange(std::int32_t first, std::int32_t end, const Take& take) {
  if (end - first < 2) return;
  const std::int32_t middle = (first + end) / 2;
  for_each_exchange(first, middle, take);
  for_each_exchange(middle, end, take);
  // The halves are thought of as padded to a power of two: the lower one with -inf, and the upper with +inf.
  const auto half = static_cast<std::int32_t>(std::bit_ceil(static_cast<std::uint32_t>(end - middle)));
  for (std::int32_t gap = half; gap > 0; gap /= 2) {
    for (std::int32_t i = gap % half; i + gap < 2 * half; ++i) {
      const std::int32_t low = middle - half + i;
      if ((i - gap % half) / gap % 2 == 0 && low >= first && low + gap < end) take(Exchange{low, low + gap});
    }
  }
}

}  // namespace framepipe::vectors
