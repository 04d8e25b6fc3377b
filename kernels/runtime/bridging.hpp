// How an operation that needs unbroken lines wants the engine to bridge missing values for it.
#pragma once

#include <optional>

#include "kernels/runtime/context.hpp"

namespace framepipe {

/// Output point k stands for input point k * down / up.
struct Ratio {
  Index up = 1;
  Index down = 1;
};

/// Gaps become straight lines, and a line's first and last values are held to its ends. The result is that of the
/// whole line, however it is cut. A line with no values stays missing, and may not disturb the others.
struct Bridging {
  Role along = Role::sample;

  /// Marks outputs as missing where the point that they stand for was. That point must lie in `input_box`.
  bool restores = true;
  Ratio ratio;
  Table<Index> delays;  ///< By which the marks move: none, one, or one per vector.

  /// A line that has no values in a block adds nothing to the result there, so its nearest values are not sought.
  bool skips_empty = false;
  /// Repeats the value before a gap. That is how an operation on changes skips it.
  bool holds = false;
  /// Lines with no values are then bridged from the vectors beside them.
  bool across_vectors = false;
  /// A constant added to a line changes no result, so one may be taken off: see kernels/missing/offsets.hpp. If a state
  /// is carried, its first number is a double that moves with that constant.
  bool ignores_offsets = false;
  std::optional<double> empty_value;  ///< For lines with no values.
  bool warns = true;
};

/// For a filter whose outputs each need only the input near them.
inline Bridging local_bridging(Role along, Ratio ratio = {}) {
  return {.along = along, .ratio = ratio, .skips_empty = true};
}

}  // namespace framepipe
