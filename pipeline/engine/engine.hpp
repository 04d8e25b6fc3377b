// Plans a chain into passes and blocks, and runs it between a source and a sink.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "include/framepipe/framepipe.hpp"
#include "io/stream.hpp"
#include "pipeline/chain.hpp"

namespace framepipe {

constexpr Backend backend_of(Processor processor) {
  return processor == Processor::cuda ? Backend::cuda : Backend::cpu;
}

struct EngineOptions {
  Backend backend = Backend::cpu;
  int device = 0;
  Index memory = 0;  ///< Bytes, on the host and on the GPU each. 0: a safe share of what is free.
  bool fusion = true;
  int jobs = 1;  ///< How many calls of `run` may be under way at once. They share the memory.
};

class Precedent;

/// The values of a job's source and the place for its result, where both lie in the back end's memory.
struct Resident {
  View input;
  View output;
  std::array<void*, 2> streams{};  ///< On a GPU: those whose work comes first.
  bool repeatable = false;         ///< Whether the steps may be run twice, as a caller's own may not.
  Precedent* precedent = nullptr;  ///< Shared by the jobs of one chain.
};

/// A sink that takes its values in portions along one role. Each holds resources from its first value to its last,
/// and comes from about as many samples as another, which are costly to begin reading.
struct Portions {
  Role along = Role::sample;
  Index points = 1;  ///< In a typical one.
};

/// One chain from one source to one sink.
struct Computation {
  const Chain& chain;
  Source& source;
  Encoding encoding;
  Access sink_access;
  std::string scratch_folder;
  /// The part of the output to compute; all of it if absent. The sink receives exactly this.
  std::optional<Box> wanted;
  std::optional<Portions> portions;
  /// If the engine can use it, the sink receives nothing.
  std::optional<Resident> resident;
};

struct RunResult {
  std::vector<SideArray> side_arrays;
  std::vector<StepTime> times;  ///< Summed over blocks and threads, which overlap.
  Index missing_values = 0;     ///< In the input that was read.
  bool met_missing = false;     ///< Also where a margin or a later sweep kept them out of that count.
  Index clipped_values = 0;     ///< By the output's type.
  bool coarse = false;          ///< Whether rounding to integers left little of the values.
  std::vector<std::string> warnings;
};

struct Plan;
struct Budget;
struct Request;
class Turnstile;

/// Runs jobs on one device, within one run's share of the memory. All members may be called from several threads.
class Engine {
 public:
  /// Takes its buffers from a session's `crews`, or else keeps its own. Throws RunError if the GPU is asked for and
  /// cannot be used.
  explicit Engine(const EngineOptions& options, std::shared_ptr<Crews> crews = nullptr);

  const EngineOptions& options() const { return options_; }

  /// Throws UsageError if no cut fits in memory, and RunError if the scratch files would not fit on their disk.
  std::shared_ptr<const Plan> plan(const Computation& job) const;

  /// Calls the sink's `begin` and `write` and the source's `finish`, and leaves `commit` to the caller.
  /// `progress` receives the fraction done, from any thread.
  RunResult run(const Computation& job, const Plan& plan, Sink& sink, const std::function<void(double)>& progress = {});

  struct Timing {
    std::vector<double> seconds;  ///< One per repeat.
    double copy_seconds = 0;      ///< The median time to copy the input within the back end's memory.
    std::string plan;
    std::string hardware;
  };
  /// Times a chain on random data of the `stored` description that already sits in the back end's memory.
  Timing bench(const Chain& chain, const Signal& stored, int repeats);

 private:
  friend class Fork;
  Request request_of(const Computation& job) const;
  Budget budget(const Access& source, const Access& sink) const;

  EngineOptions options_;
  std::shared_ptr<Crews> crews_;
  std::shared_ptr<Turnstile> reading_;
  // Asking what is free takes longer than a small job, and a plan that is used again needs no answer.
  mutable std::once_flag measured_;
  mutable Index host_bytes_ = 0;
  mutable Index gpu_bytes_ = 0;
};

/// Passes, blocks, fused groups and memory, as lines of text for a dry run.
std::string describe(const Plan& plan);

/// The part of the input that the `output` part of the chain's result depends on.
Box dependency(const Chain& chain, const Box& output);

/// The back end expected to finish first when `chain` runs on `inputs` recordings like its own. Starts no GPU unless
/// the job is large enough to repay that.
Backend faster_backend(const Chain& chain, Index inputs, int device);

/// How many jobs like `chain` to run at once for the best overlap.
int useful_jobs(const Chain& chain, const EngineOptions& options);

/// Runs `job.chain` a stage at a time, and compares each result with that of the same step of `exact` (the same
/// stages planned in float64) on the CPU, from the same input.
std::vector<StageError> verify(Engine& engine, const Computation& job, const Chain& exact);
/// Likewise runs each step that fusion rules made, and compares it with the operations that it replaced. Steps that
/// no rule touched have no entry.
std::vector<StageError> verify_fusions(Engine& engine, const Computation& job);

}  // namespace framepipe
