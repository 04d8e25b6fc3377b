// The record of what happens in a batch, which several threads may add to.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "base/function_ref.hpp"
#include "pipeline/batch/batch.hpp"
#include "pipeline/batch/fingerprint.hpp"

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
  /// Each of a config's `outputs` counts for its share of the input's bytes.
  explicit Journal(Monitor* monitor, std::size_t outputs = 1)
      : monitor_(monitor != nullptr ? *monitor : deaf_), outputs_(static_cast<double>(outputs)) {}

  /// Calls the monitor, while no other thread does.
  void tell(FunctionRef<void(Monitor&)> message);
  void note(const std::string& input, const std::vector<std::string>& texts);
  void warn(const std::string& input, const std::string& text);
  void advance(double bytes, bool computed);
  void skip_bytes(Index bytes) { advance(static_cast<double>(bytes), false); }

  /// A series is planned again after a fault. So repeats are left out, and an output's last outcome holds.
  void record(Outcome outcome);
  void record(const Target& target, Outcome::Status status);
  /// The digest of the fingerprint with which this batch has written an output, if it has.
  std::optional<Digest> written_as(const std::string& output);
  /// For an output that this batch has written, and removed again.
  void retract(const std::string& output);
  /// Records the exception being handled as the outcome for one input. Rethrows what ends the whole batch.
  void record_failure(const std::string& input, const std::string& output);
  /// Leaves out those that it has already. With `filled`, a line goes on across an overlap.
  void record(const std::vector<Gap>& gaps, bool filled = false);
  void record(RunRecord run);

  Report take_report();

 private:
  /// With the lock held.
  void add_warning(Warning warning);

  Monitor deaf_;
  Monitor& monitor_;
  double outputs_;
  std::mutex mutex_;
  Report report_;
  std::set<Digest> outcomes_;
  std::map<std::string, std::size_t> latest_;  ///< For each output that exists: the place of its outcome.
  std::map<std::string, Digest> written_;
  std::set<std::string> gaps_;
  std::set<std::pair<std::string, std::string>> warnings_;
};

}  // namespace framepipe
