// `Traits::least_safe_input` of operations that square their input, or multiply it by numbers that may be tiny.
#pragma once

#include <cmath>
#include <limits>

#include "base/type.hpp"

namespace framepipe {

/// A line that peaks below this has lost accuracy, since its smaller values are subnormal.
inline double least_result(Scalar precision) {
  return 0x1p16 * (precision == Scalar::f32 ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min());
}

/// For results of about `factor` times the input's square.
inline double least_to_square(Scalar precision, double factor = 1) {
  return std::sqrt(least_result(precision)) / std::sqrt(factor);
}

/// For results of about `factor` times the input. Everyday factors are not worth watching.
inline double least_to_multiply(Scalar precision, double factor) {
  return factor > 0 && factor < 0x1p-26 ? least_result(precision) / factor : 0;
}

}  // namespace framepipe
