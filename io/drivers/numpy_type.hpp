// Stored types as NumPy writes them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/type.hpp"
#include "io/array/bytes.hpp"

namespace framepipe {

struct OrderedType {
  Type type;
  bool big_endian = false;

  Swaps swaps() const { return {bytes_of(type.scalar), big_endian}; }
};

/// Reads a code (">i2", "|u1", "c8"), or a name ("int16", ">float32", "complex64", "complex int16"). Without a sign of
/// order it is little-endian. Truth values are uint8. Nothing for what is no number.
std::optional<OrderedType> parse_numpy_type(std::string_view text);

/// "<f4", for a real type or a pair of float32 or float64.
std::string numpy_code(Type type);

}  // namespace framepipe
