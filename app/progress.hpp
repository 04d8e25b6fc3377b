#pragma once

#include <chrono>
#include <set>

#include "base/shape.hpp"
#include "include/framepipe/framepipe.hpp"

namespace framepipe {

/// Tells the user how a batch goes: with a bar on a terminal, else in plain lines.
class Progress : public Monitor {
 public:
  /// With `stdout_taken`, even results go to standard error.
  Progress(bool quiet, bool stdout_taken, bool watching = false);
  ~Progress() override { clear_bar(); }

  void begin(Index outputs, Index input_bytes) override;
  void advance(double bytes, bool computed) override;
  void finished(const Outcome& outcome) override;
  void note(const std::string& input, const std::string& text) override;
  void warn(const Warning& warning) override;
  void planned(const std::string& input, const std::string& plan) override;
  void verified(const std::string& input, Comparison of, const std::vector<StageError>& errors) override;

  void summarize(const Report& result);
  double seconds() const;

 private:
  std::string speed() const;
  std::string status() const;
  bool is_news(const std::string& text);
  void clear_bar();
  void line(const std::string& text);
  void print(const std::string& text);

  bool quiet_;
  bool stdout_taken_;
  bool watching_;
  bool terminal_;
  bool bar_shown_ = false;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double last_shown_ = 0;
  Index outputs_ = 0;
  Index outputs_done_ = 0;
  Index failures_ = 0;
  double total_bytes_ = 0;
  double computed_bytes_ = 0;
  double skipped_bytes_ = 0;
  std::set<std::string> said_;
};

}  // namespace framepipe
