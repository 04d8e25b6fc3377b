// The GPU cuts lines into chunks. What a chunk does to the filter's state is linear, and is tabulated here.
#pragma once

#include "kernels/iir/section.hpp"

namespace framepipe {

inline constexpr int most_chunk_points = 128;
/// A scan over many chunks takes them in groups of this many, and those in groups again, on so many levels.
inline constexpr int scan_group = 32;
inline constexpr int scan_levels = 6;
/// Summaries are worked out in batches of this many values.
inline constexpr int summary_batch = 16;

/// The numbers in a cascade's state, {level, slope} for each section, filled up to a power of two.
constexpr int state_size(Index sections) {
  int size = 4;
  while (size < 2 * sections) size *= 2;
  return size;
}

/// A chunk's summary is what it gives when the filter starts from rest: the state after the forward run; for a
/// zero-phase filter, the state after the backward run; and then each readout.
struct ChunkForm {
  int points = most_chunk_points;
  bool zero_phase = false;
  std::vector<std::vector<double>> readouts;  ///< Each is a weighted sum of the filtered points.
};

struct ChunkTables {
  /// [batch][point][value]: what each point adds to the summary.
  std::vector<double> weights;
  /// Square matrices, [column][row]. The first takes the forward state before a chunk of zeros to the backward state
  /// that it causes. Then, for each level of the scan, one gives the change of a state across that many zeros.
  std::vector<double> matrices;
  /// [readout][forward state, backward state]: what the states that enter a chunk add to its readouts.
  std::vector<double> state_readouts;
};

ChunkTables chunk_tables(const Sections& sections, const ChunkForm& form);

}  // namespace framepipe
