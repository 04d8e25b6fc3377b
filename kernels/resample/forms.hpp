// The two arrangements of a polyphase filter's taps that the kernels work from.
#pragma once

#include <algorithm>

#include "kernels/runtime/context.hpp"
#include "kernels/runtime/lines.hpp"

namespace framepipe {

/// Unlike `ceil_div`, also right for negative `a`.
constexpr Index signed_ceil_div(Index a, Index b) { return a > 0 ? ceil_div(a, b) : a / b; }

/// Any ratio, as a banded matrix. Each group of `rows` outputs is a weighted sum of one window of inputs, and the
/// weights repeat after `period` groups.
struct BandLayout {
  Index up;
  Index down;
  Index lead;  ///< Where the first output's taps begin, in the upsampled line.
  Index rows;
  Index period;
  Index window;
  bool dense;  ///< The line is no longer than a window: all groups weigh all of it, with the ends folded in.

  constexpr Index window_start(Index group) const {
    return dense ? 0 : signed_ceil_div(group * rows * down + lead, up);
  }

  /// How many groups in a row read at most `points` inputs; at least one.
  constexpr Index groups_within(Index points, Index most) const {
    return dense ? most : std::clamp<Index>((points - window - 1) * up / (rows * down) + 1, 1, most);
  }
};

inline constexpr int cpu_band_rows = 4;
inline constexpr int gpu_band_rows = 8;

/// The groups that cover a range of outputs. Where lines are fewer than lanes, each is cut into segments that begin at
/// the same phase, so that all lanes use the same weights.
struct BandSegments {
  Index first_group;
  Index groups;  ///< Per segment.
  Index count;   ///< Per line.

  BandSegments(const BandLayout& band, Range outputs, Index lines, Index lanes)
      : first_group(outputs.begin / band.rows), groups(ceil_div(outputs.end, band.rows) - first_group) {
    const Index all = groups;
    groups = std::min(all, round_up(ceil_div(all, std::max<Index>(lanes / lines, 1)), band.period));
    count = ceil_div(all, groups);
  }
};

template <class T>
struct BandJob {
  Lines<const T> in;
  Lines<T> out;
  BandLayout band;
  const T* weights;  ///< [period][window][rows]
  bool hold_ends;
};

/// The taps of one phase come in blocks of this many, which is all that a phase of a resampling filter has.
inline constexpr int phase_block = 20;

/// No upsampling, as one short filter per phase: y[k] = sum of taps[r][m] * x[(k + m) * down + r + lead].
template <class T>
struct PhaseJob {
  Lines<const T> in;
  Lines<T> out;
  Index down;
  Index length;        ///< Taps per phase.
  int blocks;          ///< Likewise, in blocks; the last is filled up with zeros.
  const T* taps;       ///< [set][down][blocks * phase_block]
  const Index* leads;  ///< [set]
  bool hold_ends;
  Index first_set;  ///< Line (o, i) uses set first_set + o * outer_sets + i * inner_sets.
  Index outer_sets;
  Index inner_sets;

  FRAMEPIPE_HD Index set_of(Index line) const {
    if (outer_sets == 0 && inner_sets == 0) return first_set;
    return first_set + line / in.inner * outer_sets + line % in.inner * inner_sets;
  }
  FRAMEPIPE_HD const T* taps_of(Index set, Index phase) const {
    return taps + (set * down + phase) * blocks * phase_block;
  }
};

template <class T>
void band_cpu(Context& context, const BandJob<T>& job);
template <class T>
void band_gpu(Context& context, const BandJob<T>& job);
/// Only for rows, and `down` of 1.
template <class T>
void phases_cpu(Context& context, const PhaseJob<T>& job);
template <class T>
void phases_gpu(Context& context, const PhaseJob<T>& job);

/// With fewer outputs per line, most of the GPU's phase kernels would idle.
constexpr Index fewest_phase_outputs(bool rows) { return rows ? 192 : 12; }

/// The CPU kernels work on pieces of this many points, in at most this many lanes.
inline constexpr Index cpu_piece = 1024;
inline constexpr Index cpu_most_lanes = 32;

/// A large factor leaves too few outputs to fill a GPU, so each is summed in parts: at most this many.
constexpr Index most_sum_parts(Index up, Index down) { return std::clamp<Index>(down / (32 * up), 1, 1024); }
inline constexpr Index most_partial_sums = Index{1} << 21;

}  // namespace framepipe
