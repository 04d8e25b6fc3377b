// Operations whose results can lie far outside the range of their input, which the engine therefore watches.
#pragma once

#include <cmath>
#include <limits>

#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// A second base of an operation that squares its input, or multiplies it by numbers that may be tiny.
class Shrinking {
 public:
  virtual ~Shrinking() = default;
  /// Results of smaller inputs may be below `least_result`. 0 if none can, for these options.
  virtual double least_safe_input() const = 0;
};

inline double least_safe_input_of(const Operation& operation) {
  const auto* shrinking = dynamic_cast<const Shrinking*>(&operation);
  return shrinking != nullptr ? shrinking->least_safe_input() : 0;
}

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
