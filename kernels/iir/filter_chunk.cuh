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
  const auto run = [&]<int step>(const C* states_record, SweepStates<C>& states, C* at) {
    sweep<step, unrolled>(job.first_sections.data(), job.section_count, states, anchor, at, points);
    for (int first = sweep_sections; first < job.section_count; first += sweep_sections) {
      load_states(states_record, first, job.section_count, states);
      sweep<step, unrolled / 2>(job.sections + first, job.section_count - first, states, C{0}, at, points);
    }
  };
  run.template operator()<1>(records.forward + record, forward, tile.own());
  if (job.zero_phase) run.template operator()<-1>(records.backward + record, backward, tile.own() + points - 1);
}

}  // namespace framepipe
