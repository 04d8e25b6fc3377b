// What both back ends share for CFAR. The training ring is summed as four boxes, never as one box less another, so a
// strong target among the guard cells costs no accuracy.
#pragma once

#include <algorithm>

#include "kernels/cfar/cfar.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe::ring {

/// One direction of a block: `x` is the one whose cells are adjacent in memory, and `y` the other.
struct Direction : CfarReach {
  Index inputs = 0;
  Index outputs = 0;
  Index offset = 0;  ///< The input index of output 0.
  Index in_stride = 0;
  Index out_stride = 0;

  FRAMEPIPE_HD Index reach() const { return guard + train; }
  FRAMEPIPE_HD Index guarded() const { return 2 * guard + 1; }

  /// The index of the input that stands at `index`; outside 0 ... inputs - 1 if none does.
  FRAMEPIPE_HD Index source(Index index) const {
    while (wraps && (index < 0 || index >= inputs)) index += index < 0 ? inputs : -inputs;
    return index;
  }
  /// How many cells lie within `distance` of an output.
  FRAMEPIPE_HD Index cells(Index output, Index distance) const {
    const Index centre = offset + output;
    return wraps ? 2 * distance + 1 : std::min(centre, distance) + std::min(inputs - 1 - centre, distance) + 1;
  }
};

template <class T>
struct Job {
  const T* in;
  T* out;
  Index frames;
  Index in_frame_stride;
  Index out_frame_stride;
  Direction x;
  Direction y;
  T log_odds;         ///< -log(pfa)
  bool missing;       ///< Whether any cell may be.
  T full_factor = 0;  ///< The `factor` of a ring that lies inside the frame.
  /// If not null, the `factor` of each number of cells up to `most_cells`.
  const double* factors = nullptr;
  Index most_cells = 0;

  Index full_ring() const { return (2 * x.reach() + 1) * (2 * y.reach() + 1) - x.guarded() * y.guarded(); }
  FRAMEPIPE_HD Index training_cells(Index row, Index column) const {
    return y.cells(row, y.reach()) * x.cells(column, x.reach()) - y.cells(row, y.guard) * x.cells(column, x.guard);
  }
  /// The threshold over the training cells' sum: for one look, pfa^(-1/N) - 1.
  FRAMEPIPE_HD T factor(Index cells) const {
    if (factors != nullptr) return static_cast<T>(factors[cells <= 0 || cells > most_cells ? 0 : cells]);
    return cells <= 0 ? missing_value<T>() : std::expm1(log_odds / static_cast<T>(cells));
  }
};

template <class T>
void run_on_cpu(Context& context, const Job<T>& job);
template <class T>
void run_on_gpu(Context& context, const Job<T>& job);

/// The outputs that the CPU computes at once.
struct CpuTile {
  static constexpr Index lanes = 16;  ///< Loops may run this far past their end.
  Index rows;
  Index columns;
  Index pitch;
  Index values;  ///< With the margins.

  CpuTile(const Direction& x, const Direction& y)
      : rows(std::min(y.outputs, std::max<Index>(32, 4 * y.reach()))),
        columns(std::min(x.outputs, std::max<Index>(256, 4 * x.reach()))),
        pitch(round_up(columns + 2 * x.reach(), lanes)),
        values((rows + 2 * y.reach()) * pitch + 2 * lanes) {}

  Index scratch(bool missing = true) const { return (missing ? 7 : 5) * values + columns; }
};

/// In values. It needs only the reaches and sizes.
Index scratch_on_gpu(const Direction& x, const Direction& y, Index frames);

}  // namespace framepipe::ring
