// Between the numbers that a file stores and the values that they stand for.
#pragma once

#include <optional>
#include <vector>

#include "base/shape.hpp"
#include "base/type.hpp"

namespace framepipe {

/// How stored numbers become values: value = stored * scale + offset, unless missing.
struct Decoding {
  std::vector<double> scale;   ///< Empty, one number, or one per vector.
  std::vector<double> offset;  ///< Likewise.
  std::optional<double> fill;  ///< The stored number that marks a missing value.
  std::vector<Index> lengths;  ///< Empty, one per vector, or one per frame and vector. Later samples are missing.
  bool operator==(const Decoding&) const = default;
};

/// How values become stored numbers: value / scale, and for integers rounded half to even and saturated.
struct Encoding {
  Scalar scalar = Scalar::f32;
  double scale = 1;
};

}  // namespace framepipe
