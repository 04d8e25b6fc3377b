// One call of one step, with everything that kernels may take for granted.
#pragma once

#include "kernels/missing/suspects.hpp"
#include "pipeline/engine/tally.hpp"
#include "pipeline/engine/trace.hpp"

namespace framepipe {

struct Block {
  View view;
  Suspects suspects;
};

class Lookout;

/// Where in a pass a call stands, which tells how to make more of its input if a gap reaches beyond it.
struct Site {
  Lookout& lookout;
  Tally& tally;
  std::size_t step;
  /// The input of `origin_step`, which is this step or an earlier one, and is at hand.
  const Block* origin = nullptr;
  std::size_t origin_step = 0;
  Steps parts;  ///< If the step runs unfused: its parts before this one.

  Site at(std::size_t other) const { return {lookout, tally, other, origin, origin_step}; }
};

/// Runs a step, and deals with missing values on its behalf.
Block run_step(Context& context, const Step& step, const Block& in, const View& out, std::byte* state,
               const Site& site);

/// Runs `parts` of the site's step in turn, into scratch. `in` is the input of the first.
Block run_parts(Context& context, Steps parts, Block in, const Box& wanted, const Site& site);

/// `call` lacks only its input.
void gather_step(Context& context, const Step& step, const Block& in, Call call, const Site& site);

void observe_step(Context& context, const Step& step, const View& block, Observer& observer);

/// A box of the input of `step`. It may be empty, and then need not lie in the block.
Block part_of(const Block& block, const Box& box, const Step& step);

}  // namespace framepipe
