// Steim's compression: the differences of integers, packed into words by their size.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/shape.hpp"

namespace framepipe::mseed {

/// In one word.
inline constexpr Index most_steim_differences = 7;

/// False if the frames hold fewer than `count` samples, or the last is not the one that they state.
bool decode_steim(std::string_view frames, bool second_kind, bool big_endian, std::int32_t* into, Index count);

}  // namespace framepipe::mseed
