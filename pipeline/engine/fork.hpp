// Runs several jobs on one reading of their source. The steps that they start with, the trunk, run once, and each
// block of its result goes to every job's branch while it lies in the back end's memory.
#pragma once

#include <exception>
#include <span>

#include "pipeline/engine/engine.hpp"

namespace framepipe {

class FanOut;

/// What becomes of one job's result.
struct Recipient {
  Sink* sink = nullptr;
  std::function<void()> starting;       ///< Before its first value.
  std::function<void(RunResult)> done;  ///< After its last, and while no other job's is called.
  std::exception_ptr failure;  ///< Set if any of these or the job's steps throw. A job that has one is left out.
};

class Fork {
 public:
  /// The jobs' sources must hold the same array, and the first is read. Their chains start with the same
  /// `shared_steps`. The jobs must outlive this.
  Fork(const Engine& engine, std::vector<const Computation*> jobs, std::size_t shared_steps);

  /// The numbers of the jobs that it runs: none, or at least two. The others cost less alone, or only fit alone.
  const std::vector<std::size_t>& members() const { return members_; }
  /// As lines of text for a dry run, with a name for each job.
  std::string describe(const std::vector<std::string>& names) const;
  /// One job's failure ends only that job, and one of the trunk all that are not done. Throws what ends a batch.
  void run(std::span<Recipient> recipients, const std::function<void(double)>& progress) const;

 private:
  const Engine& engine_;
  std::vector<const Computation*> jobs_;
  std::vector<std::size_t> members_;
  std::shared_ptr<const Plan> trunk_;
  std::shared_ptr<const FanOut> fan_;
  Role time_ = Role::sample;  ///< Of the trunk's result.
};

}  // namespace framepipe
