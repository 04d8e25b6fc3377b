// The parts of a command line that stand in for a config: stage words and --set.
#pragma once

#include <string>
#include <vector>

#include "pipeline/chain.hpp"
#include "pipeline/config/node.hpp"

namespace framepipe {

/// The `stages` list for words such as "demean", "method=median", "abs".
ConfigNode stages_from_arguments(const std::vector<std::string>& words);

/// The place of a key such as "stages.0.low", which is made if it is absent.
ConfigNode& entry_at(ConfigNode& config, const std::string& key, const Location& location);

/// `config` with one KEY=VALUE applied: "input.axes=[sample,vector]", "stages.0.low=2", "stages.bandpass.low=2".
ConfigNode with_override(ConfigNode config, const std::string& assignment);

/// Plans the stages that `words` name for a recording that no file holds.
Chain chain_from_arguments(const std::vector<std::string>& words, const Signal& stored, Scalar precision);

}  // namespace framepipe
