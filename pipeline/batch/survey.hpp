#pragma once

#include "pipeline/batch/series_run.hpp"

namespace framepipe {

/// Opens every input of a continuous recording once, and puts them in order. Each shard does this alike, and the first
/// reports the files that cannot be used. Has no series if one output is asked for and cannot be made.
Timeline survey(Batch& batch, std::vector<std::string> inputs);

}  // namespace framepipe
