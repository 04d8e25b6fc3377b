// Under --resume, a run waits for another that is making the same outputs, and then finds them up to date.
#pragma once

#include <list>

#include "include/framepipe/framepipe.hpp"
#include "io/write/turn.hpp"
#include "pipeline/batch/paths.hpp"

namespace framepipe {

using Turns = std::list<Turn>;

/// `which` tells these of the patterns' outputs from the others, and the run makes a `share` of them.
Turns take_turns(const std::vector<PathPattern>& outputs, const std::string& which, const Shard& share,
                 const RunOptions& options);

}  // namespace framepipe
