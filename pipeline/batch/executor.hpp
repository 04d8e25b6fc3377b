// A batch's engine: chooses the back end, and plans, verifies and runs one piece of work at a time.
#pragma once

#include <thread>

#include "pipeline/batch/journal.hpp"

namespace framepipe {

struct Errand;

/// One run of the engine.
struct Work {
  std::string name;  ///< The input, for messages.
  double file_bytes = 0;
  Computation job;
  std::function<Chain()> exact_chain;  ///< For verifying: the same stages in float64.
};

/// Thrown by `execute` for work that does not fit in its share of the memory, but might in all of it.
struct NeedsAllMemory {};

/// Only `execute` and `execute_together` may be called from several threads.
class Executor {
 public:
  Executor(const Config& config, const RunOptions& options, Journal& journal);

  Journal& journal() { return journal_; }
  /// For a result that has no file to spill beside.
  std::string scratch_folder() const;

  /// Chooses the back end for as much work as `inputs` recordings like that of `chain`, unless work has begun.
  /// The GPU is taken if any such call prefers it. Returns how many runs should be under way at once.
  int start(const Chain& chain, Index inputs, Index most_at_once);
  /// From now on, one run at a time has all of the memory.
  void stop_sharing_memory();
  /// After `start`.
  const EngineOptions& engine_options() const { return engine_->options(); }
  /// The journal's, with the back end.
  Report take_report();

  /// Plans, verifies if asked, calls `starting` and runs. In a dry run, tells the plan and returns nothing.
  std::optional<RunRecord> execute(const Work& work, Sink& sink, FunctionRef<void()> starting);
  /// Likewise for errands that read the same array, and start with the same `steps`. Leaves out those that do not gain.
  void execute_together(const std::vector<Errand*>& errands, std::size_t steps);

 private:
  int device() const;
  std::shared_ptr<const Plan> plan_for(const Computation& job) const;
  std::vector<StageError> verified(const Work& work);
  void tell_plan(const std::string& name, const std::string& text);
  /// Takes the fractions done of so many bytes.
  std::function<void(double)> progress_of(double bytes);

  const RunOptions& options_;
  Journal& journal_;
  std::optional<Processor> backend_;
  std::shared_ptr<Crews> crews_;
  std::string last_plan_;
  std::atomic<bool> begun_{false};
  std::jthread gpu_start_;
  std::optional<Engine> engine_;
};

}  // namespace framepipe
