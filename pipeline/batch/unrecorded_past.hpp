// Outputs of version 0.1 do not record their place in the recording. It is read off their time axes instead.
#pragma once

#include "pipeline/batch/series.hpp"

namespace framepipe {

enum class Side : std::uint8_t { before, after };

/// Whether an output lies right beside the series in time. Without times, its name is all there is to go by.
bool adjoins(const std::string& output, const Series& series, Side side);

/// Where the series begins on the grid of the output `orphan` before it. `own` is the output of its first part, or
/// empty. Throws RunError if the place cannot be told.
GridPlace unrecorded_past(const Config& config, const Series& series, const std::string& orphan, const Lineage& lineage,
                          const std::string& own);

}  // namespace framepipe
