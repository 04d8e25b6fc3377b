// A recording that is being watched has no end, so each point of a result must follow from the samples near it.
#pragma once

#include "base/error.hpp"
#include "pipeline/batch/part.hpp"

namespace framepipe {

class NeedsWholeRecording : public UsageError {
 public:
  using UsageError::UsageError;
};

/// Throws NeedsWholeRecording, which names the stage. False if the config cannot be planned on that part.
bool require_local_stages(const Config& config, const Part& part);

}  // namespace framepipe
