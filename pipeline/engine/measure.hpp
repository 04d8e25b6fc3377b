// What one cut of a pass takes, in time and in memory.
#pragma once

#include "pipeline/engine/plan.hpp"

namespace framepipe {

/// How many of a sink's portions may be unfinished at no cost.
inline constexpr double few_open_portions = 16;

Index state_bytes(Steps steps, const Pass& pass, const Box& strip);

/// Fills in the bytes, blocks and cost from each sweep's middle block.
void measure(const Plan& plan, Pass& pass, const std::vector<Sweep>& sweeps);

/// The factor on the cost of a pass that keeps many of the sink's portions unfinished.
double crowding(const Plan& plan, const Pass& pass);
/// Two overlap their phases. More can write several portions at once, if each lane gets some blocks and few stay open.
Index useful_lanes(const Plan& plan, const Pass& pass);

}  // namespace framepipe
