#pragma once

#include "pipeline/batch/series_plan.hpp"

namespace framepipe {

/// Describes an output that has points: its shares joined, each at its true time.
Signal output_signal(const SeriesPlan& plan, Index output);

}  // namespace framepipe
