// Under --resume, a series continues the grid of earlier outputs, although their inputs may be gone.
#pragma once

#include "pipeline/batch/paths.hpp"
#include "pipeline/batch/timeline.hpp"
#include "pipeline/batch/unrecorded_past.hpp"

namespace framepipe {

class PastFinder {
 public:
  PastFinder(const Config& config, const PathPattern& output, const Roster& roster)
      : config_(config), output_(output), roster_(roster) {}

  /// Sets `past` and what the series lacks. Throws RunError if there is a grid to continue, but it cannot be told.
  void find(Series& series);

 private:
  /// Outputs of no present input, by name: the few on one side of that of `part`, nearest first.
  std::vector<std::string> orphans_beside(const Part& part, Side side);
  std::optional<GridPlace> from_own_outputs(const Series& series) const;
  GridPlace from_orphans(const Series& series);
  bool has_unrecorded_neighbour(const Series& series, Side side);

  const Config& config_;
  const PathPattern& output_;
  const Roster& roster_;
  std::optional<std::vector<std::string>> orphans_;
};

}  // namespace framepipe
