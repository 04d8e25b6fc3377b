// Runs a job whose input and output both lie in the back end's memory, and copies neither.
#pragma once

#include "pipeline/engine/lane.hpp"
#include "pipeline/engine/result_watch.hpp"

namespace framepipe {

/// Makes the request resident, if the job is and its arrays suit the kernels.
void make_resident(Request& request, const Computation& job);

/// Returns when the output is complete.
RunResult run_resident(const Plan& plan, Crew& crew, const Computation& job, ResultWatch& watch,
                       const std::function<void(double)>& progress);

}  // namespace framepipe
