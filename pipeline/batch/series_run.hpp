// The one body of every job: makes the outputs of a series.
#pragma once

#include <list>

#include "pipeline/batch/junction.hpp"
#include "pipeline/batch/routing_sink.hpp"
#include "pipeline/batch/table_run.hpp"
#include "pipeline/batch/tables.hpp"
#include "pipeline/batch/timed_outputs.hpp"
#include "pipeline/batch/timeline.hpp"

namespace framepipe {

/// What all series of a batch share. A config with `outputs` has one for each.
struct Batch {
  Batch(const Config& own_config, const RunOptions& run_options, const PathPattern& pattern, Journal& record,
        Executor& engine)
      : config(own_config), options(run_options), output(pattern), journal(record), executor(engine) {}

  const Config& config;
  const RunOptions& options;
  const PathPattern& output;
  Journal& journal;
  Executor& executor;
  std::optional<TablePaths> tables;
  bool only_tables = false;  ///< Whether no samples are written. `output` then names the first table.
  // Of a continuous recording.
  Roster roster;
  Index longest_stretch = 0;
  PathClaims claims;
  std::string key;  ///< Of its output in the config, such as outputs.1.
  std::shared_ptr<PartOpener> parts = std::make_shared<PartOpener>();
  Window* window = nullptr;  ///< If it is being watched.
  /// The inputs whose samples could not be read. While `round` is above 0, a series ends at such a one, and the
  /// recording is laid out again without it for the next round.
  std::set<std::string> damaged;
  int round = 0;
  std::set<std::string> own_inputs;  ///< This shard's, which stay the same from round to round.
};

/// Warns of a stretch that is too short to have a result.
void warn_if_short(Journal& journal, const Series& series, const StretchPlan& plan);

class SeriesRun {
 public:
  /// Plans, and deals with the outputs that need no work. `own` are this shard's parts.
  SeriesRun(Batch& batch, Series series, Range own, TimedOutputs& existing);

  bool has_work() const { return !pending_.empty(); }
  /// That of the longest stretch.
  const Chain& chain() const { return plan_.longest_stretch().chain(); }
  Index samples() const;
  void run(Junction& junction);

 private:
  struct Pending {
    Pending(Index number, Target target, const Part& own, bool by_stretches, std::string scratch)
        : output(number), delivery(std::move(target), own, by_stretches, std::move(scratch)) {}

    Index output;
    Delivery delivery;
    std::optional<OutputTables> tables;
    bool done = false;
  };
  /// Outputs that one run makes of a stretch's result, with their shares of it.
  using Row = std::vector<std::pair<Pending*, const Share*>>;

  /// Does nothing while its tables lack rows.
  void deliver(Pending& pending, std::vector<SideArray> tables);
  void draw(const Target& target, bool fresh);
  static void drop(Pending& pending);

  // In series_choice.cpp.
  void choose(Range own);
  void consider(Index output);
  void remove_lapsed(Range own, TimedOutputs& existing);
  void remove_stale(const std::string& input, const std::string& path, const char* why);

  // In series_errands.cpp.
  void run_pending(const SeriesReading& from);
  void run_rows(const SeriesReading& from, Tables& tables);
  void run_tails(const SeriesReading& from);
  bool continues(const Row& row, const Share& next) const;
  std::unique_ptr<Errand> errand_for(const SeriesReading& from, const StretchPlan& stretch, const Row& row,
                                     Tables& tables);
  std::string name_of_row(const StretchPlan& stretch, const Row& row) const;

  // In series_tables.cpp.
  void plan_tables();
  /// Takes in what the tables beside an `earlier` output recorded, and returns the lineage to judge that by.
  Lineage recall_tables(Index output, Lineage& earlier);
  /// Takes an output away with its tables.
  void remove_files(const OutputName& name, const std::string& path, bool allowed);
  std::shared_ptr<TableRun> table_run_for(const StretchPlan& stretch, const Row& row);
  void commit_with_tables(Pending& pending, std::vector<SideArray> whole);

  // In series_faults.cpp. The first four record the exception that is being handled.
  void fail(Pending& pending);
  void give_up(const Row& row);
  void break_at(const PartFault& fault);
  void set_aside(Index place);
  /// Returns whether all of these parts can be read.
  bool try_reading(const std::set<Index>& places);
  bool breaks_at_faults() const;
  bool was_made_meanwhile(const Pending& pending) const;

  const Part& first_part(Index output) const { return series_.part(plan_.parts_of(output).begin); }

  Batch& batch_;
  Series series_;
  SeriesPlan plan_;
  std::string scratch_;
  OpenParts parts_;
  std::optional<OutputTables::Setting> tables_;
  bool writes_samples_;  ///< Not for tables alone, nor in the runs that only look further for the ends of events.
  std::list<Pending> pending_;
  std::vector<std::string> outdated_;
  std::set<Index> passed_over_;  ///< The parts that an earlier run may have found damaged.
};

}  // namespace framepipe
