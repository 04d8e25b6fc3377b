// One call of one step, with everything that kernels may take for granted.
#pragma once

#include "pipeline/engine/tally.hpp"
#include "pipeline/engine/trace.hpp"

namespace framepipe {

/// Runs a step, dealing with missing values on its behalf. Returns whether its output may hold any.
bool run_step(Context& context, const Step& step, Call call, Tally& tally);

void gather_step(Context& context, const Step& step, Call call, Tally& tally);

void observe_step(Context& context, const Step& step, const View& block, Observer& observer);

}  // namespace framepipe
