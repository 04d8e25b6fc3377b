#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <set>

#include "kernels/convert/convert.hpp"
#include "pipeline/engine/engine.hpp"
#include "pipeline/engine/range_watch.hpp"

namespace framepipe {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// What the threads of one run have to report.
class Tally {
 public:
  void add_time(const std::string& step, double seconds);
  void add_missing(Index values) { missing_ += values; }
  void met_missing() { met_missing_ = true; }
  void met_infinities() { infinities_ = true; }
  void bridged(const std::string& operation);
  Losses& losses() { return losses_; }
  RangeWatch& ranges() { return ranges_; }
  /// Throws if `ranges` has found results that were lost.
  RunResult result();

 private:
  std::mutex mutex_;
  RangeWatch ranges_;
  Losses losses_;
  std::vector<StepTime> times_;
  std::set<std::string> bridging_;
  std::atomic<bool> met_missing_{false};
  std::atomic<bool> infinities_{false};
  std::atomic<Index> missing_{0};
};

}  // namespace framepipe
