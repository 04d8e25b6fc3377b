// One thread runs a cascade over its own points in shared memory.
#pragma once

#include "kernels/iir/job.hpp"

namespace framepipe {

template <class C>
using SweepStates = SectionState<C>[sweep_sections];

/// Runs `count` sections in place over `points` points that lie `step` apart. If `paired`, every other one is bare.
template <int count, bool paired, int step, int unrolled, class C>
__device__ __forceinline__ void sweep_as(const Section<C>* in_memory, SweepStates<C>& states, C anchor, C* at,
                                         int points) {
  Section<C> sections[count];
#pragma unroll
  for (int j = 0; j < count; ++j) sections[j] = in_memory[j];
  const auto filter = [&](C x) {
    if (step > 0) x -= anchor;
#pragma unroll
    for (int j = 0; j < count; ++j) {
      x = paired && j % 2 == 0 ? advance<true>(sections[j], states[j], x) : advance(sections[j], states[j], x);
    }
    return x;
  };
#pragma unroll 1
  for (; points >= unrolled; points -= unrolled, at += step * unrolled) {
    C values[unrolled];
#pragma unroll
    for (int p = 0; p < unrolled; ++p) values[p] = at[step * p];
#pragma unroll
    for (int p = 0; p < unrolled; ++p) at[step * p] = filter(values[p]);
  }
#pragma unroll 1
  for (; points > 0; --points, at += step) *at = filter(*at);
}

/// Likewise for the first of `left` sections, as many as one sweep takes. Only a forward sweep has an anchor.
template <int step, int unrolled, class C>
__device__ __forceinline__ void sweep(const Section<C>* sections, int left, SweepStates<C>& states, C anchor, C* at,
                                      int points) {
  constexpr bool tuned = sizeof(C) == sizeof(float);
  if (left >= 4) {
    if (tuned && sections[0].bare() && sections[2].bare()) {
      sweep_as<4, true, step, unrolled>(sections, states, anchor, at, points);
    } else {
      sweep_as<4, false, step, unrolled>(sections, states, anchor, at, points);
    }
  } else if (left == 3) {
    sweep_as<3, false, step, unrolled>(sections, states, anchor, at, points);
  } else if (tuned && left == 2 && sections[0].bare()) {
    sweep_as<2, true, step, unrolled>(sections, states, anchor, at, points);
  } else if (left == 2) {
    sweep_as<2, false, step, unrolled>(sections, states, anchor, at, points);
  } else {
    sweep_as<1, false, step, unrolled>(sections, states, anchor, at, points);
  }
}

/// Calls `visit(j)` for each section of a sweep, in a way that keeps the states in registers.
template <class Visit>
__device__ __forceinline__ void for_sweep_sections(int left, Visit visit) {
#pragma unroll
  for (int j = 0; j < sweep_sections; ++j) {
    if (j < left) visit(j);
  }
}

}  // namespace framepipe
