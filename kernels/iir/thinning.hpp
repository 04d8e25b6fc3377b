// What the CPU's kernel for a filter and the decimation after it is asked to do.
#pragma once

#include <vector>

#include "base/function_ref.hpp"
#include "kernels/iir/section.hpp"
#include "kernels/resample/forms.hpp"

namespace framepipe {

/// The kernel takes lines in bundles of two vectors, so of at most this many.
inline constexpr Index most_bundle_lines = 32;

/// Makes each of `outputs` numbers as a weighted sum of `inputs` others.
struct Weighing {
  static constexpr Index group = 12;

  Weighing() = default;
  Weighing(Index input_count, Index output_count)
      : inputs(input_count),
        outputs(output_count),
        weights(static_cast<std::size_t>(round_up(outputs, group) * inputs)) {}
  std::size_t place(Index output, Index input) const {
    return static_cast<std::size_t>((output / group * inputs + input) * group + output % group);
  }

  Index inputs = 0;
  Index outputs = 0;
  std::vector<float> weights;
};

/// Lines are cut into chunks. A chunk's shares are what it adds to the decimated points that it reaches.
struct ThinningForm {
  Sections sections;
  bool zero_phase;
  Index points;       ///< Of a chunk.
  Index per_chunk;    ///< Chunk c starts at decimated point c * per_chunk,
  Index first_share;  ///< its first share is this many from there,
  Index shares;       ///< and it has this many.

  Index state_size() const { return 2 * std::ssize(sections); }
  Index backward_size() const { return zero_phase ? state_size() : 0; }
  /// The chunks with a share in some decimated points. They may lie beyond the ends of the line.
  Range chunks_reaching(Range decimated) const {
    return {signed_ceil_div(decimated.begin - first_share - (shares - 1), per_chunk),
            signed_ceil_div(decimated.end - first_share, per_chunk)};
  }
  Index sums_of(Index chunks) const { return (chunks - 1) * per_chunk + shares; }
};

struct ThinningTables {
  /// From a chunk's points and the forward state before it: that state's change, the backward state that they cause,
  /// the shares, and the first filtered point.
  Weighing forward;
  /// From the backward state after a chunk: its change, the shares, and the first filtered point.
  Weighing backward;
  /// From a chunk's filtered points: the shares.
  Weighing filtered;
};

/// Points and decimated points count from the first of `stored`.
struct ThinningJob {
  const ThinningForm& form;
  const ThinningTables& tables;
  /// Gives the values of at most `most_loaded` points of all lines. They last until the next call.
  FunctionRef<Lines<const float>(Range)> load;
  Index most_loaded;
  Lines<const std::byte> stored;  ///< What `load` reads, with strides in bytes, so that it can be fetched ahead.
  bool plain_int16;               ///< Whether the values are just these numbers, which the kernel may then read itself.
  Lines<float> out;
  Index skipped;  ///< The decimated points before the first of `out`.
  bool from_rest;
  Index pad_before;  ///< Points of odd extension; fewer than the input has.
  Index pad_after;
};

void thin_on_cpu(Context& context, const ThinningJob& job);

}  // namespace framepipe
