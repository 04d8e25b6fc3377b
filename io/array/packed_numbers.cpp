#include "io/array/packed_numbers.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "io/array/vectorised.hpp"

namespace framepipe {

FRAMEPIPE_VECTORISED bool convert_ibm_floats(std::byte* numbers, Index count) {
  constexpr std::uint32_t sign = 0x80000000;
  constexpr std::uint32_t infinity = 0x7f800000;
  std::uint32_t too_large = 0;
  for (Index i = 0; i < count; ++i) {
    std::uint32_t word = 0;
    std::memcpy(&word, numbers + 4 * i, 4);
    // 16^(e - 64) / 2^24 is beyond float32, but its root is not, and only the second product rounds. The fraction need
    // not be normalised. Below e = 7, every number rounds to zero.
    const auto root = std::bit_cast<float>((std::max(word >> 24U & 127U, 7U) * 2 + 127 - 140) << 23U);
    const float size = static_cast<float>(static_cast<std::int32_t>(word & 0xffffffU)) * root * root;
    word = std::bit_cast<std::uint32_t>(size) | (word & sign);
    too_large |= static_cast<std::uint32_t>((word & ~sign) == infinity);
    std::memcpy(numbers + 4 * i, &word, 4);
  }
  return too_large == 0;
}

FRAMEPIPE_VECTORISED void widen_int24(const std::byte* from, float* __restrict to, Index count, bool big_endian) {
  const auto widen = [&](Index low, Index high) {
    for (Index i = 0; i < count; ++i) {
      const auto byte = [&](Index place) { return std::to_integer<std::uint32_t>(from[3 * i + place]); };
      to[i] = static_cast<float>(static_cast<std::int32_t>(byte(high) << 24U | byte(1) << 16U | byte(low) << 8U) >> 8);
    }
  };
  big_endian ? widen(2, 0) : widen(0, 2);
}

}  // namespace framepipe
