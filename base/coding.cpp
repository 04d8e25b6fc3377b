#include "base/coding.hpp"

#include <algorithm>
#include <cmath>

namespace framepipe {
namespace {

/// Files often give the markers of float32 numbers in float64.
double rounded_to(Scalar stored, double number) {
  const bool rounds = stored == Scalar::f32 && std::abs(number) <= std::numeric_limits<float>::max();
  return rounds ? static_cast<float>(number) : number;
}

}  // namespace

MissingMarks Decoding::marks(Scalar stored) const {
  MissingMarks found{other_markers, rounded_to(stored, valid_min), rounded_to(stored, valid_max)};
  if (fill) found.markers.push_back(*fill);
  for (double& marker : found.markers) marker = rounded_to(stored, marker);
  std::erase_if(found.markers, [&](double marker) { return !(marker >= found.lowest && marker <= found.highest); });
  std::sort(found.markers.begin(), found.markers.end());
  found.markers.erase(std::unique(found.markers.begin(), found.markers.end()), found.markers.end());
  return found;
}

Scalar as_unsigned(Scalar stored) {
  switch (stored) {
    case Scalar::i8: return Scalar::u8;
    case Scalar::i16: return Scalar::u16;
    case Scalar::i32: return Scalar::u32;
    case Scalar::i64: return Scalar::u64;
    default: return stored;
  }
}

double as_unsigned(Scalar stored, double number) {
  const bool wraps = number < 0 && as_unsigned(stored) != stored;
  return wraps ? number + std::ldexp(1.0, 8 * static_cast<int>(bytes_of(stored))) : number;
}

}  // namespace framepipe
