// All that an operation says about itself, as one value.
#pragma once

#include <cstdint>
#include <optional>

#include "kernels/runtime/bridging.hpp"

namespace framepipe {

/// What an output point depends on, along one role.
enum class Need : std::uint8_t {
  point,           ///< The input point of the same index.
  margin,          ///< The range that `input_box` names.
  carry,           ///< All earlier points, through a state that passes from block to block.
  carry_backward,  ///< All later points, likewise.
  statistic,       ///< The point itself, and a state gathered from the whole line.
  reduction,       ///< Only a state gathered from the whole line. The output is never cut along this role.
  whole,           ///< The whole line at once.
};

/// What becomes of the missing values that `Traits::bridging` leaves.
enum class Missing : std::uint8_t {
  handled,  ///< By the kernel, which may take a faster path when `Call::missing` is false.
  removed,  ///< Likewise, and its output has none.
  unfused,  ///< The engine runs the operations that this one was fused from.
  made,     ///< As `handled`, and its output may have some where the input has none.
};

/// Whether the need is met by a state when lines are cut.
constexpr bool keeps_state(Need need) { return need != Need::point && need != Need::margin && need != Need::whole; }

/// The defaults describe a cheap function of each value.
struct Traits {
  PerRole<Need> needs{Need::point, Need::point, Need::point};
  /// Whether input ranges do not advance steadily with the output's, or depend on its range along another role.
  bool mixes_roles = false;
  /// Per line, or per frame if two roles gather. A multiple of 16.
  Index state_bytes = 0;

  Missing missing = Missing::handled;
  std::optional<Bridging> bridging;
  /// Smaller inputs may give results below `least_result`, so the engine watches for them. 0 if none can.
  double least_safe_input = 0;

  /// The rough time per input value, in copies; it guides the choice of back end and of blocks.
  double cost = 1;
  /// The fewest lines that a CPU tile should hold for the kernel to fill its SIMD lanes.
  Index lines_wanted = 1;
  /// Whether the kernel stays in cache by itself, and so does best on its own with one wide tile per thread.
  bool wide_tiles = false;

  /// Whether each point changes with the length of its line, although it reads no other point.
  PerRole<bool> uses_length;
  /// Whether it matters how far a point is from the start of its line.
  PerRole<bool> uses_position;
  /// Whether a point may take its value from any distance, if those between are missing.
  PerRole<bool> spans_gaps;
  /// Whether a line's result depends on which line it is, as with one delay per vector.
  bool tells_lines_apart = false;
  /// Whether each point stands for a group of a given size, so that a line of one is still an axis.
  PerRole<bool> groups_points;
  /// Whether time runs along `frame` from here on.
  bool cuts_into_frames = false;
};

}  // namespace framepipe
