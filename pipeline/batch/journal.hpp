// The record of what happens in a batch, which several threads may add to.
#pragma once

#include <mutex>
#include <set>

#include "base/function_ref.hpp"
#include "pipeline/batch/batch.hpp"

namespace framepipe {

/// One run of the engine. Over a continuous recording it makes many outputs.
struct RunRecord {
  std::string input;
  double seconds = 0;
  RunResult result;
  std::vector<StageError> errors;
};

class Journal {
 public:
  explicit Journal(Monitor* monitor) : monitor_(monitor != nullptr ? *monitor : deaf_) {}

  /// Calls the monitor, while no other thread does.
  void tell(FunctionRef<void(Monitor&)> message);
  void note(const std::string& input, const std::vector<std::string>& texts);
  void warn(const std::string& input, const std::string& text);
  void skip_bytes(Index bytes);

  void record(Outcome outcome);
  void record(const Target& target, Outcome::Status status);
  /// Records the exception being handled as the outcome for one input. Rethrows what ends the whole batch.
  void record_failure(const std::string& input, const std::string& output);
  /// Leaves out those that it has already.
  void record(const std::vector<Gap>& gaps);
  void record(RunRecord run);

  Report take_report() { return std::move(report_); }

 private:
  /// With the lock held.
  void add_warning(Warning warning);

  Monitor deaf_;
  Monitor& monitor_;
  std::mutex mutex_;
  Report report_;
  std::set<std::string> gaps_;
  std::set<std::pair<std::string, std::string>> warnings_;
};

}  // namespace framepipe
