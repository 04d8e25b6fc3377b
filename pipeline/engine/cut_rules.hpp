// Which cuts of a pass can run at all.
#pragma once

#include "pipeline/engine/plan.hpp"

namespace framepipe {

/// Sets `swept` and `backward`. False if the steps cannot share their states that way in one pass.
bool choose_sweeps(Steps steps, Cut& cut);

/// Whether the blocks suit a pipe at either end.
bool suits_pipes(const Plan& plan, const Pass& pass, const std::vector<Sweep>& sweeps);

}  // namespace framepipe
