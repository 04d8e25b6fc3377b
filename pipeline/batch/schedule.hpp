// Turns a batch's inputs into series, and runs this shard's share of them. There is a batch for each output
// of the config, and they share their readings.
#pragma once

#include "pipeline/batch/series_run.hpp"

namespace framepipe {

/// Each input is a series of its own, which is opened when its turn comes. Several are under way at once.
void run_separately(std::deque<Batch>& batches, std::size_t shared_stages, const std::vector<std::string>& inputs);

/// The inputs are one recording, whose breaks part the series. Each has all the memory and threads in its turn.
void run_joined(std::deque<Batch>& batches, std::size_t shared_stages, const std::vector<std::string>& inputs);

}  // namespace framepipe
