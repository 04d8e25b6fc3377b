// What becomes of an output that exists already.
#pragma once

#include "pipeline/batch/series_plan.hpp"
#include "pipeline/batch/timeline.hpp"

namespace framepipe {

enum class Verdict : std::uint8_t {
  current,
  remake,
  kept,           ///< It was made from inputs that are gone, and is as good as it can be.
  kept_outdated,  ///< Likewise, but with those inputs it would now come out differently.
};

/// Judges framepipe's `earlier` output against what this run would make. `roster` is empty for separate inputs.
/// Throws RunError where it may be neither replaced nor taken for this run's result, unless `overwrite`.
Verdict judge(const Lineage& earlier, const Lineage& now, const SeriesPlan& plan, Index output, const Roster& roster,
              bool overwrite);

}  // namespace framepipe
