// Runs one config over any number of inputs.
#pragma once

#include "pipeline/batch/paths.hpp"
#include "pipeline/batch/shard.hpp"
#include "pipeline/config/config.hpp"
#include "pipeline/engine/engine.hpp"

namespace framepipe {

/// One output file, ready to be created.
struct Target {
  std::string input;
  OutputOptions options;
  Signal signal;
  InputOptions reading;  ///< How the input was opened.
  OutputName name;
  std::vector<Range> holes;  ///< The samples that lie in gaps, and that no run writes.
};

class Window;

/// Those of the config, unless some are given. Throws UsageError if there are none.
std::vector<GivenPath> input_paths(const Config& config, const std::vector<std::string>& given);

/// As `Pipeline::run` without `watch`, within the current run. With a `window`, the inputs are those of that.
Report run_batch(const Config& config, const std::vector<std::string>& given_inputs, const std::string& given_output,
                 const RunOptions& options, Window* window = nullptr);

}  // namespace framepipe
