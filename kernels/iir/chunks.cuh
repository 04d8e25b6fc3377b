// The GPU's records of all chunks of a block.
#pragma once

#include "kernels/iir/tapped.hpp"
#include "kernels/levels/maths.hpp"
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

/// Gives each thread of a warp its `points` of a line from `origin` on, as the filter is to see them.
template <class T, class C, class Held>
__device__ __forceinline__ void load_points(const IirJob<T, C>& job, const StrandTile<Held, most_chunk_points>& tile,
                                            Index line, Index origin, int points) {
  const Index stride = job.in.point_stride;
  const Index offset = job.in.line(line) - job.in.data + origin * stride;
  if constexpr (std::is_same_v<T, float>) {
    const levels::OnLoad& levels = job.on_load;
    const levels::Fit fit = levels.fits != nullptr && points > 0 ? levels.fits[line].fit : levels::Fit{};
    if (job.int16) {
      tile.load(
          Strand<const std::int16_t>{reinterpret_cast<const std::int16_t*>(job.in.data) + offset, stride, 0, points});
    } else {
      tile.load(Strand<const T>{job.in.data + offset, stride, 0, points});
    }
    if (levels.fits != nullptr) {
      double level = fit.re + fit.slope_re * (static_cast<double>(origin) - levels.centre);
      Held* own = tile.own();
#pragma unroll 8
      for (int p = 0; p < points; ++p, level += fit.slope_re) own[p] = static_cast<T>(own[p] - level);
    }
    const bool flat = points == 0 || (origin >= levels.ones.begin && origin + points <= levels.ones.end);
    if (levels.weights != nullptr && !__all_sync(all_lanes, flat)) {
      tile.scale(Strand<const T>{levels.weights + origin, 1, 0, points});
    }
    __syncwarp();
  } else {
    tile.load(Strand<const T>{job.in.data + offset, stride, 0, points});
  }
}

/// Writes the chunks' summaries and anchors.
template <class T, class C>
void summarise_chunks(GpuContext& gpu, const IirJob<T, C>& job, const ChunkRecords<C>& records);

/// Finds the states that enter each whole chunk, and writes the filtered points at both ends of the lines.
ChunkRecords<float> states_and_ends(GpuContext& gpu, const TappedJob& job, int readouts);

}  // namespace framepipe
