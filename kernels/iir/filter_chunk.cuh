// A thread filters one chunk from its true states.
#pragma once

#include "kernels/iir/chunks.cuh"
#include "kernels/iir/sweep.cuh"

namespace framepipe {

template <class C>
__device__ __forceinline__ void load_states(const C* record, int first, int count, SweepStates<C>& states) {
  const auto* stored = reinterpret_cast<const SectionState<C>*>(record) + first;
  for_sweep_sections(count - first, [&](int j) { states[j] = stored[j]; });
}

/// Leaves the filtered points in the tile. The whole warp must call it.
template <class T, class C>
__device__ __forceinline__ void filter_chunk(const IirJob<T, C>& job, const ChunkRecords<C>& records,
                                             const StrandTile<C, most_chunk_points>& tile, ChunkRange::Place place) {
  constexpr int unrolled = sizeof(C) == sizeof(float) ? 16 : 4;
  const Index record = records.all.number(place.line, place.chunk) * records.size;
  const int points = place.exists ? job.chunk_points : 0;

  // Asked for early, to arrive with the points.
  SweepStates<C> forward{};
  SweepStates<C> backward{};
  load_states(records.forward + record, 0, job.section_count, forward);
  if (job.zero_phase) load_states(records.backward + record, 0, job.section_count, backward);
  load_points(job, tile, place.line, place.chunk * job.chunk_points, points);
  if (!place.exists) return;

  C anchor = 0;
  if (job.anchored) {
    anchor = tile.own()[0] + forward[0].level;
    forward[0].level -= anchor - tile.own()[0];
  }
  for (int first = 0; first < job.section_count; first += sweep_sections, anchor = 0) {
    if (first > 0) load_states(records.forward + record, first, job.section_count, forward);
    sweep<1, unrolled>(job.sections + first, job.section_count - first, forward, anchor, tile.own(), points);
  }
  for (int first = 0; job.zero_phase && first < job.section_count; first += sweep_sections) {
    if (first > 0) load_states(records.backward + record, first, job.section_count, backward);
    sweep<-1, unrolled>(job.sections + first, job.section_count - first, backward, C{0}, tile.own() + points - 1,
                        points);
  }
}

}  // namespace framepipe
