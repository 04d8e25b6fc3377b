// What separate and continuous batches share: the engine, the handling of outputs, and the record of what happened.
#pragma once

#include <mutex>
#include <thread>

#include "pipeline/batch/batch.hpp"
#include "pipeline/batch/paths.hpp"

namespace framepipe {

/// One run of the engine.
struct Work {
  std::string name;  ///< The input, for messages.
  Index file_bytes = 0;
  const Chain& chain;
  Source& source;
  const OutputOptions& output;  ///< Of any of its targets.
  std::optional<Box> wanted;
  std::function<Chain()> exact_chain;  ///< For --verify: the same stages in float64.
  std::function<std::unique_ptr<Sink>()> make_sink;
  Shape share_of_a_file{1, 1, 1};  ///< If the sink is a row of files: their typical length along its role.
};

/// Thrown by `execute` for work that does not fit in its share of the memory, but might in all of it.
struct NeedsAllMemory {};

/// All members but `start_engine` and `stop_sharing_memory` may be called from several threads.
class Runner {
 public:
  Runner(const Config& config, const BatchOptions& options, Monitor& monitor);

  const Config& config() const { return config_; }
  const BatchOptions& options() const { return options_; }

  /// Chooses the back end for as much work as `inputs` recordings like that of `chain`, unless that is done.
  /// Returns how many runs should be under way at once.
  int start_engine(const Chain& chain, Index inputs, Index most_at_once);
  /// From now on, one run at a time has all of the memory.
  void stop_sharing_memory();
  /// Plans, verifies if asked, runs and commits; under --dry-run, prints the plan instead.
  void execute(const Work& work);

  /// Whether --resume leaves the target as it is. Otherwise allows a stale output of framepipe to be replaced.
  bool keep(Target& target) const;
  /// Records a target that is done, and draws its picture if that is new or absent.
  void succeeded(const Target& target, Outcome::Status status);
  /// Records the exception being handled as the outcome for one input. Rethrows an interrupt.
  void failed(const std::string& input, const std::string& output);
  void record(Outcome outcome);
  void record(Gap gap);

  void begin(Index outputs, Index input_bytes);
  void skip_bytes(Index bytes);
  void note(const std::string& input, const std::vector<std::string>& texts);
  void warn(const std::string& input, const std::string& text);

  BatchResult take_result() { return std::move(result_); }

 private:
  std::string picture_of(const Target& target) const;
  int device() const;
  std::shared_ptr<const Plan> plan_for(const Job& job) const;
  std::vector<StageError> verified(const Work& work, const Job& job);

  const Config& config_;
  const BatchOptions& options_;
  Monitor& monitor_;
  std::mutex mutex_;  ///< Guards the monitor and the result.
  BatchResult result_;
  std::string last_plan_;
  std::jthread gpu_start_;
  std::shared_ptr<Engine> engine_;
};

void run_separately(Runner& runner, const std::vector<std::string>& inputs, const PathPattern& output);
void run_continuous(Runner& runner, const std::vector<std::string>& inputs, const PathPattern& output);

}  // namespace framepipe
