// Turns a batch's inputs into series, and runs this shard's share of them.
#pragma once

#include "pipeline/batch/series_run.hpp"

namespace framepipe {

/// Each input is a series of its own, which is opened when its turn comes. Several are under way at once.
void run_separately(Batch& batch, const std::vector<std::string>& inputs);

/// The inputs are one recording, whose breaks part the series. Each has all the memory and threads in its turn.
void run_joined(Batch& batch, const std::vector<std::string>& inputs);

}  // namespace framepipe
