// Operations that move values to other places, with linear interpolation. A result is missing if its nearest input is,
// and other missing inputs are left out.
#pragma once

#include <vector>

#include "kernels/runtime/call.hpp"

namespace framepipe {

/// Delays each vector by its number of samples, none negative, within `points`. What it does not reach is missing.
std::shared_ptr<const Operation> hang_vectors(const ArrayInfo& array, const std::vector<double>& delays, Index points);

/// Moves the first sample of each vector that reaches `fraction` of its peak to sample `to`.
std::shared_ptr<const Operation> align_onsets(const ArrayInfo& array, double fraction, Index to);

/// Output point k lies k * `spacing` after the first input point. The input's points lie at `places`, which do not fall
/// and are not all equal, or if that is empty at 0, 1, 2 ... Those in one place are averaged.
std::shared_ptr<const Operation> regrid(const ArrayInfo& array, Role along, const std::vector<double>& places,
                                        double spacing, Index points);

struct EvenPoints {
  double start = 0;
  double step = 0;
  Index count = 1;

  FRAMEPIPE_HD double at(Index i) const { return start + static_cast<double>(i) * step; }
};

/// Beams that fan out from the origin, and the pixels to show them on. There are at least two angles and two ranges.
struct Sector {
  EvenPoints angles;  ///< From z towards x.
  EvenPoints ranges;
  EvenPoints x;
  EvenPoints z;
};

bool covers_a_pixel(const Sector& sector);
std::shared_ptr<const Operation> scan_convert(const ArrayInfo& array, const Sector& sector);

}  // namespace framepipe
