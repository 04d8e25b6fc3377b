// Which cuts of a pass can run at all.
#pragma once

#include "pipeline/engine/plan.hpp"

namespace framepipe {

/// Sets `swept` and `backward`. False if the steps cannot share their states that way in one pass.
bool choose_sweeps(Steps steps, Cut& cut);

/// What blocks must cover of the steps' output, so that they pass by all that observers must be shown.
Box covered_for_observers(Steps steps, const Boundary& out);

/// Sets `viewings`. `sweeps` are those of all that the pass computes. False if its blocks do not move through an
/// observer's input steadily, from end to end.
bool share_out_viewings(Steps steps, Pass& pass, const std::vector<Sweep>& sweeps);

/// Whether the blocks suit a pipe at either end.
bool suits_pipes(const Plan& plan, const Pass& pass, const std::vector<Sweep>& sweeps);

}  // namespace framepipe
