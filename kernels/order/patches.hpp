// How the CPU walks over sets of values.
#pragma once

#include <algorithm>

#include "base/parallel.hpp"
#include "kernels/order/selection.hpp"
#include "kernels/runtime/copy_matrix.hpp"

namespace framepipe::order {

/// Some values of neighbouring sets.
struct Patch {
  Index outer;
  Range inner;
  Range folds;
  Range points;

  /// The number of its first set among all.
  template <class T>
  Index first_set(const Sets<T>& sets) const {
    return outer * sets.lines.inner + inner.begin;
  }
};

template <class T>
T* start_of(const Sets<T>& sets, const Patch& patch, Index set, Index fold) {
  return sets.lines.line(patch.outer, patch.inner.begin + set) + fold * sets.fold_stride;
}

template <class T>
void copy_patch(const Sets<const T>& in, const Patch& patch, Matrix<T> to) {
  const Lines<const T>& lines = in.lines;
  for (Index fold = patch.folds.begin; fold < patch.folds.end; ++fold) {
    const T* from = start_of(in, patch, 0, fold) + patch.points.begin * lines.point_stride;
    copy_matrix<T>({from, lines.point_stride, lines.inner_stride}, to, patch.points.size(), patch.inner.size());
    to.data += patch.points.size() * to.point_stride;
  }
}

/// Values per task when a large set is shared among threads.
inline constexpr Index task_values = Index{1} << 18;

/// Shares patches of about `task_values` values, and up to `most_sets` sets if those are adjacent, among the threads.
template <class T>
void for_each_patch(const Sets<const T>& in, Index most_sets, FunctionRef<void(const Patch&)> task) {
  const Lines<const T>& lines = in.lines;
  const Index sets = lines.rows() ? 1 : std::min(most_sets, lines.inner);
  const Index points = std::min(lines.length, task_values / sets);
  const Tiling tiles(whole({lines.inner, in.folds, lines.length}), {sets, task_values / sets / points, points},
                     all_roles);
  parallel_for(lines.outer * tiles.size(), [&](Index number) {
    const Box tile = tiles[number % tiles.size()];
    task({number / tiles.size(), tile.frame, tile.vector, tile.sample});
  });
}

inline constexpr Index piece_points = 256;
inline constexpr Index piece_columns = 16;
/// The room after the values that selection needs: it puts a vector of NaN there, which fails every comparison.
inline constexpr Index selection_slack = 16;

/// Calls `visit(set, values, size)` with copies of short pieces of a patch of up to `piece_columns` sets.
template <class T>
void for_each_piece(const Sets<const T>& in, const Patch& patch, FunctionRef<void(Index, T*, Index)> visit) {
  constexpr Index pitch = piece_points + selection_slack;
  T buffer[piece_columns * pitch];
  for (Index fold = patch.folds.begin; fold < patch.folds.end; ++fold) {
    for (Index p = patch.points.begin; p < patch.points.end; p += piece_points) {
      const Range points{p, std::min(p + piece_points, patch.points.end)};
      copy_patch<T>(in, {patch.outer, patch.inner, {fold, fold + 1}, points}, {buffer, 1, pitch});
      for (Index i = 0; i < patch.inner.size(); ++i) visit(i, buffer + i * pitch, points.size());
    }
  }
}

/// How a large set is sampled for two values that bracket its quantile.
struct Sampling {
  Index samples;
  Index margin;    ///< In ranks of the sample: five standard deviations.
  Index capacity;  ///< For the values between the brackets, or the sample.

  explicit Sampling(Index size)
      : samples(std::clamp<Index>(size / 128, 2048, 65536)),
        margin(static_cast<Index>(2.5 * std::sqrt(static_cast<double>(samples)))),
        capacity(std::max(samples, 3 * margin * (size / samples)) + selection_slack) {}
};

}  // namespace framepipe::order
