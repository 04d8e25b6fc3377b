// What the IIR kernels of both back ends are asked to do.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/iir/chunks.hpp"
#include "kernels/levels/on_load.hpp"
#include "kernels/runtime/context.hpp"
#include "kernels/runtime/lines.hpp"

namespace framepipe {

/// Longer cascades are run as several operations.
inline constexpr int most_job_sections = 16;
/// The sections that a kernel holds in registers for one sweep over some points.
inline constexpr int sweep_sections = 4;

enum class IirStart : std::uint8_t {
  rest,
  steady,   ///< As if the first value had always been there.
  carried,  ///< From `IirJob::state`.
};

/// Values of type T are filtered in the arithmetic of C. A backward run is a forward one with negative point strides.
template <class T, class C>
struct IirJob {
  Lines<const T> in;
  Lines<T> out;
  Index skipped;  ///< The input points before the first output.
  const Section<C>* sections;
  int section_count;
  /// The first section blocks constants. Its input and level are then held as differences from an anchor near that
  /// level, so that a large offset or drift costs no accuracy.
  bool anchored;
  bool zero_phase;  ///< The forward run's output is run backward too, from a steady start.
  IirStart start;
  int pad_before;  ///< Points of odd extension; fewer than the input has.
  int pad_after;
  Index margin;   ///< The points after which the start no longer matters.
  double* state;  ///< Null, or `state_size` numbers per line, which receive the state after the last point.

  // For the GPU; see ChunkForm and ChunkTables.
  int chunk_points;
  const C* weights;
  const double* matrices;
  const C* state_readouts;
  /// A copy. As a kernel's arguments they take no registers, whose banks deliver only two operands at a time.
  std::array<Section<C>, sweep_sections> first_sections;
  bool int16;  ///< `in` points to those, whatever T is.
  levels::OnLoad on_load;
  unsigned* non_finite;  ///< Null, or a word to set if any input point is not finite.

  /// The whole chunks before a line's tail, which has all the points that the padding after it mirrors.
  Index chunks_per_line() const { return (in.length - pad_after - 1) / chunk_points; }
};

template <class T, class C>
void iir_cpu(Context& context, const IirJob<T, C>& job);
template <class T, class C>
void iir_gpu(Context& context, const IirJob<T, C>& job);

/// The CPU kernel takes at most this many lines at once, and this many points of them.
inline constexpr Index iir_cpu_lanes = 32;
inline constexpr Index iir_cpu_run = 64;
/// Where it cuts lines to fill its lanes, the overlap makes them at most this many times longer in all.
inline constexpr Index iir_cpu_overlap = 3;

}  // namespace framepipe
