// Runs the passes of a plan.
#pragma once

#include "kernels/arrays/arrays.hpp"
#include "pipeline/engine/block.hpp"

namespace framepipe {

/// The two ends of a plan: a source and a sink, or, for a resident plan, two views in the back end's memory. If its
/// input has suspects, a resident plan needs the source too.
struct Ends {
  Source* source = nullptr;
  Sink* sink = nullptr;
  View input;
  Findings findings;  ///< In `input`.
  View output;
  std::string scratch_folder;
  std::shared_ptr<RoundingGauge> gauge;  ///< If set, it is shown every value that is encoded.
  Turnstile* reading = nullptr;          ///< Shared by the jobs that run at once.
};

/// A resident plan is not timed step by step, and on the GPU its last work may still be queued on return.
RunResult run_plan(const Plan& plan, Crew& crew, const Ends& given, const std::function<void(double)>& progress);

}  // namespace framepipe
