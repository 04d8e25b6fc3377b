// A caller's function as a stage.
#pragma once

#include <exception>

#include "include/framepipe/framepipe.hpp"
#include "pipeline/stage.hpp"

namespace framepipe {

/// Carries the function's exception past all that would take it for the failure of one input.
struct OwnStepFailure {
  std::exception_ptr exception;
};

StageInfo own_step(StepFunction function);

}  // namespace framepipe
