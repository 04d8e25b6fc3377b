#include "base/precision.hpp"

#include <algorithm>
#include <cmath>

namespace framepipe {
namespace {

bool float32_keeps_steps(Scalar stored, double scale, double offset) {
  if (scale == 0) return true;
  const double doublings = std::abs(std::log2(std::abs(scale)));
  // Floating-point numbers have ever finer steps towards 0, and need room on both sides.
  if (!is_integer(stored)) return offset == 0 && doublings < 40;
  // Up to this offset, a count spans at least 8 steps of float32.
  constexpr double most_counts = 0x1p20;
  return std::abs(offset) <= most_counts * std::abs(scale) && doublings < 100;
}

}  // namespace

Scalar sufficient_precision(Scalar stored, const Decoding& decoding) {
  const auto of_vector = [](const std::vector<double>& numbers, std::size_t vector, double absent) {
    return numbers.empty() ? absent : numbers[std::min(vector, numbers.size() - 1)];
  };
  for (std::size_t v = 0; v < std::max(decoding.scale.size(), decoding.offset.size()); ++v) {
    if (!float32_keeps_steps(stored, of_vector(decoding.scale, v, 1), of_vector(decoding.offset, v, 0)))
      return Scalar::f64;
  }
  return exact_precision(stored);
}

}  // namespace framepipe
