// Work on arrays that a caller lends, where they lie in a back end's memory.
#pragma once

#include <array>
#include <optional>

#include "base/view.hpp"
#include "kernels/missing/suspects.hpp"
#include "kernels/runtime/operation.hpp"

namespace framepipe {

struct Findings {
  Index missing = 0;  ///< With the infinities.
  Suspects suspects;
  bool infinite = false;
  bool half_missing = false;  ///< Whether a complex value is NaN in only one part.
  bool nonzero = false;       ///< Whether any value is neither missing nor zero.
};

/// Reads floating-point values of any strides, changes none, and waits for the answer.
Findings inspect_values(Context& context, const View& view);

/// Turns infinities into NaN, in both parts of a complex value, as reading from a source does.
std::shared_ptr<const Operation> mark_non_finite(const ArrayInfo& array);

/// A copy between arrays of any rank, whose strides are in bytes and of any sign.
struct StridedCopy {
  static constexpr int most_dimensions = 12;
  struct Extent {
    Index size = 1;
    Index from_stride = 0;
    Index to_stride = 0;
  };

  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  Index item_bytes = 1;
  int rank = 0;
  std::array<Extent, most_dimensions> extents{};
};

/// Slow, and for what `copy_view` cannot describe.
void copy_strided(Context& context, const StridedCopy& copy);

struct GpuPlace {
  int device = 0;
  void* stream = nullptr;
};

/// Nothing for the CPU.
std::optional<GpuPlace> gpu_place(Context& context);

}  // namespace framepipe
