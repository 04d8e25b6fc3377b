// Under --resume, a series continues the grid of earlier outputs, although their inputs may be gone.
#pragma once

#include <set>

#include "pipeline/batch/timed_outputs.hpp"
#include "pipeline/batch/timeline.hpp"
#include "pipeline/batch/unrecorded_past.hpp"

namespace framepipe {

class PastFinder {
 public:
  PastFinder(const Config& config, const PathPattern& output, const Roster& roster, TimedOutputs& timed)
      : config_(config), output_(output), roster_(roster), timed_(timed) {}

  /// Sets `past` and what the series lacks. Throws RunError if there is a grid to continue, but it cannot be told.
  void find(Series& series);

 private:
  struct Orphan {
    std::string path;
    Lineage lineage;
  };

  /// The few outputs of no present input that lie on one side of the series' own by name, nearest first.
  std::vector<Orphan> orphans_beside(const Series& series, Side side);
  /// The few outputs that are named by a time before the series, nearest first.
  std::vector<Orphan> outputs_before(const Series& series);
  /// Finds each part's earlier output, where that is named by a time.
  void find_own_outputs(Series& series);
  /// Coordinates go on counting from the start time of the recording's first file when that is gone.
  void keep_first_start_time(Series& series);
  std::optional<GridPlace> from_intervals(const Series& series);
  std::optional<GridPlace> from_own_outputs(const Series& series) const;
  GridPlace from_orphans(const Series& series);

  const Config& config_;
  const PathPattern& output_;
  const Roster& roster_;
  TimedOutputs& timed_;
  std::optional<std::int64_t> first_start_time_;  ///< As the outputs of earlier series have told it.
  std::set<std::string> claimed_;                 ///< The outputs of the present inputs.
  std::vector<std::string> outputs_;  ///< Those and the existing ones in natural order, once they are needed.
};

}  // namespace framepipe
