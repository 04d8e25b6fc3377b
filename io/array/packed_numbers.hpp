// Numbers that files hold in forms which the machine has no type for.
#pragma once

#include <cstddef>

#include "base/shape.hpp"

namespace framepipe {

/// Turns IBM floats, in the machine's byte order, into float32. False if one is too large for that.
bool convert_ibm_floats(std::byte* numbers, Index count);

/// Turns signed integers of three bytes into float32, which holds them exactly.
void widen_int24(const std::byte* from, float* to, Index count, bool big_endian);

}  // namespace framepipe
