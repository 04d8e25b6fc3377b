// One run of the engine over a stretch, as a value: it may wait for other outputs' runs, to share their reading.
#pragma once

#include <chrono>

#include "pipeline/batch/executor.hpp"
#include "pipeline/batch/joined_source.hpp"
#include "pipeline/batch/series_plan.hpp"

namespace framepipe {

class Junction;

/// What computing reads from. `series` is the planned one, or a copy of it.
struct SeriesReading {
  Executor& executor;
  const SeriesPlan& plan;
  const Series& series;
  OpenParts& parts;
  Junction* junction = nullptr;
  std::string output;  ///< Its key in the config, which tells it from the others at the junction.
};

void warn_of_deleted(Journal& journal, const std::string& name);

struct Errand {
  /// Chooses the line to compute some points from: without as much of a deleted past as they can do without.
  Errand(const SeriesReading& reading, const StretchPlan& plan, Range points, const std::string& name);
  /// Takes the whole line, of which it reads `samples`.
  Errand(const SeriesReading& reading, const StretchPlan& plan, Range samples);
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;

  /// Runs it by itself, unless it was run with others. Either way, calls `failed` for a failure.
  void run();
  /// Passes the result on, and records the run. A dry run has none.
  void finish(std::optional<RunRecord> record);

  SeriesReading from;
  const StretchPlan& stretch;
  Range needed;
  std::optional<Line> shortened;
  const Line& line;
  JoinedSource source;

  // For its maker to set.
  std::optional<Chain> chain;  ///< If the work's is not the line's. It must start with the line's steps.
  std::optional<Work> work;
  Sink* sink = nullptr;
  std::unique_ptr<Sink> own_sink;
  std::function<void()> starting = [] {};
  std::function<void(std::vector<SideArray>)> done;  ///< With the tables.
  std::function<void()> failed = [] { throw; };      ///< Called while the exception is being handled.

  std::chrono::steady_clock::time_point started;
  bool shared = false;         ///< Whether it was run with others.
  std::exception_ptr failure;  ///< In that run.
};

}  // namespace framepipe
