// The parts of a result that lie in gaps.
#pragma once

#include "io/stream.hpp"

namespace framepipe {

inline constexpr const char* no_integers_in_gaps =
    "part of the result lies in a gap, and integers have no missing value; choose a floating-point output.dtype";

/// For a host view of any floating-point type.
void mark_missing(const View& view);

/// Writes missing values to a box of any size, in the order of blocks about like `block`. `type` is floating-point.
void write_missing(Sink& sink, Type type, const Order& order, const Box& box, Shape block);

}  // namespace framepipe
