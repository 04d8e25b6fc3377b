// Files of a continuous recording that open, and yet cannot be read.
#pragma once

#include "pipeline/batch/series_plan.hpp"

namespace framepipe {

/// The parts in or beside an output that were there when it was made as `earlier`, and that it did not use.
std::vector<Index> parts_passed_over(const SeriesPlan& plan, Index output, const Lineage& earlier,
                                     const std::string& path);

/// Reads all samples of a file, and throws PartFault if that fails. `memory` is the run's limit, or 0.
void read_through(const Part& part, Index memory);

}  // namespace framepipe
