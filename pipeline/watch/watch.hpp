// Runs a config over files as they arrive.
#pragma once

#include "pipeline/batch/batch.hpp"

namespace framepipe {

/// As `run_batch`, for `RunOptions::watch`.
Report watch_batch(const Config& config, const std::vector<std::string>& given_inputs, const std::string& given_output,
                   const RunOptions& options);

}  // namespace framepipe
