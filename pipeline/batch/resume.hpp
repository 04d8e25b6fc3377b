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

/// Under `output.every`: the times by which an output of the series may be named, on this grid or on another.
Range times_spanned(const SeriesPlan& plan);

struct LapsedOutput {
  std::string path;
  std::string input;
};

/// Of the files at `paths`, those that the plan has no more, although these settings made them from inputs that are all
/// still there, the first among the `own` parts. The plan is by the clock, and has outputs.
std::vector<LapsedOutput> lapsed_among(const std::vector<std::string>& paths, const SeriesPlan& plan,
                                       const PathPattern& output, Range own, const Roster& roster);

}  // namespace framepipe
