// The one body of every job: makes the outputs of a series.
#pragma once

#include <list>

#include "pipeline/batch/executor.hpp"
#include "pipeline/batch/joined_source.hpp"
#include "pipeline/batch/routing_sink.hpp"
#include "pipeline/batch/series_plan.hpp"
#include "pipeline/batch/tables.hpp"
#include "pipeline/batch/timeline.hpp"

namespace framepipe {

/// What all series of a batch share.
struct Batch {
  const Config& config;
  const RunOptions& options;
  const PathPattern& output;
  Journal& journal;
  Executor& executor;
  // Of a continuous recording.
  Roster roster;
  Index longest_stretch = 0;
  PathClaims claims;
};

/// Warns of a stretch that is too short to have a result.
void warn_if_short(Journal& journal, const Series& series, const StretchPlan& plan);
void warn_of_deleted(Journal& journal, const std::string& name);

class SeriesRun {
 public:
  /// Plans, and deals with the outputs that need no work. `own` are this shard's parts, and may reach past the ends.
  SeriesRun(Batch& batch, Series series, Range own);

  bool has_work() const { return !pending_.empty(); }
  /// That of the longest stretch.
  const Chain& chain() const { return plan_.longest_stretch().chain(); }
  Index samples() const;
  void run();

 private:
  struct Pending {
    Pending(Index number, Target target, const Part& own, bool by_stretches, std::string scratch)
        : output(number), delivery(std::move(target), own, by_stretches, std::move(scratch)) {}

    Index output;
    Delivery delivery;
    bool done = false;
  };
  /// Outputs that follow each other in one stretch's result, with their shares of it.
  using Row = std::vector<std::pair<Pending*, const Share*>>;

  void consider(Index output);
  void run_pending(Row& current);
  void run_tails(Row& current);
  void run_row(const StretchPlan& stretch, const Row& row, Tables& tables);
  std::string name_of_row(const StretchPlan& stretch, const Row& row) const;
  void deliver(Pending& pending, std::vector<SideArray> tables);
  void give_up(const Row& row);
  const Part& first_part(Index output) const { return series_.part(plan_.parts_of(output).begin); }

  Batch& batch_;
  Series series_;
  SeriesPlan plan_;
  std::string scratch_;
  OpenParts parts_;
  std::list<Pending> pending_;
  std::vector<std::string> outdated_;
};

}  // namespace framepipe
