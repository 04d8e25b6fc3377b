// Finds the missing values among stored numbers on the host, as they are read.
#pragma once

#include "base/coding.hpp"
#include "base/view.hpp"
#include "kernels/missing/suspects.hpp"

namespace framepipe {

struct MissingValues {
  Index count = 0;  ///< With the infinities.
  Suspects suspects;
};

/// `array` is the shape of the whole recording.
MissingValues find_missing(const View& stored, const Decoding& decoding, const Shape& array);

/// Turns infinities into NaN, in both parts of a complex value, so that kernels know one mark. Says if there were any.
bool mark_infinities(const View& stored, const Suspects& suspects);

}  // namespace framepipe
