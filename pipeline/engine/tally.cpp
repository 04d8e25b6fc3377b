#include "pipeline/engine/tally.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace framepipe {

void Tally::add_time(const std::string& step, double seconds) {
  const std::lock_guard lock(mutex_);
  const auto known =
      std::find_if(times_.begin(), times_.end(), [&](const StepTime& time) { return time.step == step; });
  (known != times_.end() ? *known : times_.emplace_back(StepTime{step, 0})).seconds += seconds;
}

void Tally::bridged(const std::string& operation) {
  const std::lock_guard lock(mutex_);
  bridging_.insert(operation);
}

RunResult Tally::result() {
  ranges_.finish();
  const std::lock_guard lock(mutex_);
  RunResult result{.times = times_, .missing_values = missing_, .met_missing = met_missing_};
  if (infinities_) result.warnings.emplace_back("the input has infinite values, which count as missing");
  if (!bridging_.empty()) {
    result.warnings.push_back(
        fmt::format("{} bridged missing values with straight lines; to choose otherwise, put fill first",
                    fmt::join(bridging_, ", ")));
  }
  return result;
}

}  // namespace framepipe
