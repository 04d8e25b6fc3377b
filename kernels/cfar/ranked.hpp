// What both back ends share for CFAR by rank. The k-th smallest cell is found without sorting: a level is bisected
// between the extremes until k - 1 or k cells are at or below it, which takes about ten counts. Missing cells, and
// those outside the frame, fail every comparison.
#pragma once

#include "kernels/cfar/thresholds.hpp"
#include "kernels/runtime/context.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe::ring {

template <class T>
struct RankedJob {
  static constexpr Index lanes = 16;  ///< The CPU may read this far past a row.

  const T* centres;  ///< The cell of the first result, in a copy of the input that has full margins.
  T* out;
  std::array<Index, 3> size;  ///< Frames, rows and adjacent cells.
  std::array<Index, 2> in_stride;
  std::array<Index, 2> out_stride;
  const Index* offsets;  ///< From a cell to those that train it.
  int cells;
  double rank;
  const double* factors;

  FRAMEPIPE_HD T result(T value, T ranked, int present) const {
    const T threshold = ranked * static_cast<T>(factors[present]);
    return threshold == 0 ? value * 0 : value / threshold;
  }
};

template <class T>
void rank_on_cpu(Context& context, const RankedJob<T>& job);
template <class T>
void rank_on_gpu(Context& context, const RankedJob<T>& job);

}  // namespace framepipe::ring
