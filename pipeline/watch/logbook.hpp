// What a watch tells its caller, of batches that mostly see the same files again.
#pragma once

#include <set>
#include <string>

#include "include/framepipe/framepipe.hpp"

namespace framepipe {

/// Passes on what is news, and keeps the latest of it. Failures are left to the watch, which may try again first.
class Logbook : public Monitor {
 public:
  /// `endless` is whether the files continue each other, so that a batch's end is not the recording's.
  Logbook(Monitor* monitor, bool endless) : monitor_(monitor != nullptr ? *monitor : deaf_), endless_(endless) {}

  void finished(const Outcome& outcome) override;
  void note(const std::string& input, const std::string& text) override;
  void warn(const Warning& warning) override;
  void verified(const std::string& input, Comparison of, const std::vector<StageError>& errors) override;

  void add_failure(const Outcome& outcome);
  /// Takes what a batch does not tell as it goes.
  void add(Report batch);
  const Report& report() const { return report_; }

 private:
  bool is_news(const std::string& text);

  Monitor deaf_;
  Monitor& monitor_;
  bool endless_;
  Report report_;
  std::set<std::string> said_;
  std::set<std::string> said_earlier_;
};

}  // namespace framepipe
