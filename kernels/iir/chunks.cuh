// The GPU's records of all chunks of a block.
#pragma once

#include "kernels/iir/job.hpp"
#include "kernels/strands/gpu.cuh"

namespace framepipe {

inline constexpr int chunk_pitch = most_chunk_points | 1;
inline constexpr int chunk_tile_values = warp_lanes * chunk_pitch;

/// The same chunks of each line, numbered so that neighbours are adjacent in memory.
struct ChunkRange {
  Index lines;
  Range chunks;
  bool rows;

  struct Place {
    Index line;
    Index chunk;
    bool exists;
  };

  constexpr Index count() const { return lines * chunks.size(); }
  constexpr Index line_step() const { return rows ? chunks.size() : 1; }
  constexpr Index chunk_step() const { return rows ? 1 : lines; }
  constexpr Index number(Index line, Index chunk) const {
    return line * line_step() + (chunk - chunks.begin) * chunk_step();
  }
  constexpr Place place(Index number) const {
    if (number >= count()) return {0, chunks.begin, false};
    const Index slow = number / (rows ? chunks.size() : lines);
    const Index fast = number - slow * (rows ? chunks.size() : lines);
    return {rows ? slow : fast, chunks.begin + (rows ? fast : slow), true};
  }
};

template <class C>
struct ChunkRecords {
  ChunkRange all;
  int size;     ///< Of a state.
  C* forward;   ///< [chunk][size]: first the summaries, then the states that enter the chunks.
  C* backward;  ///< Likewise, or null.
  C* anchors;   ///< Each chunk's first point, or null.
  int readout_count;
  C* readouts;  ///< [readout][readout_pitch]

  constexpr int state_values() const { return backward == nullptr ? size : 2 * size; }
  constexpr Index readout_pitch() const { return round_up(all.count(), warp_lanes); }
};

/// Writes the chunks' summaries and anchors.
template <class T, class C>
void summarise_chunks(GpuContext& gpu, const IirJob<T, C>& job, const ChunkRecords<C>& records);

/// Adds up the decimated points from the readouts and the scanned states.
void combine_readouts(GpuContext& gpu, const ChunkRecords<float>& records, const float* state_readouts,
                      const ChunkDecimation& decimation);

}  // namespace framepipe
