#pragma once

#include <array>

#include "kernels/runtime/call.hpp"

namespace framepipe {

struct Fan {
  /// Towards larger or smaller indices of vectors.
  enum class Direction : std::uint8_t { both, up, down };

  std::array<double, 4> speeds{};  ///< The corners of a trapezoid, in vectors per sample.
  Direction direction = Direction::both;
  bool reject = false;
  Index pad_vectors = 0;
  Index pad_samples = 0;
};

/// Passes or rejects the waves of a fan of apparent speeds. Real data only.
std::shared_ptr<const Operation> fan_filter(const ArrayInfo& array, const Fan& fan);

}  // namespace framepipe
