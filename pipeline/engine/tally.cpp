#include "pipeline/engine/tally.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace framepipe {

void Tally::add_time(const std::string& step, double seconds) {
  const std::lock_guard lock(mutex_);
  const auto known =
      std::find_if(times_.begin(), times_.end(), [&](const StepTime& time) { return time.step == step; });
  (known != times_.end() ? *known : times_.emplace_back(StepTime{step, 0})).seconds += seconds;
}

void Tally::took_missing_as_zero(const std::string& operation) {
  const std::lock_guard lock(mutex_);
  zeroing_.insert(operation);
}

RunResult Tally::result() {
  const std::lock_guard lock(mutex_);
  RunResult result{.times = times_, .missing_values = missing_};
  if (!zeroing_.empty()) {
    result.warnings.push_back(join({zeroing_.begin(), zeroing_.end()}, ", ") +
                              " took missing values as 0; to choose what stands in for them, put fill first");
  }
  return result;
}

}  // namespace framepipe
