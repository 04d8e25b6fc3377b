// What a resident job leaves for the next one of the same chain, which then need not plan.
#pragma once

#include <atomic>
#include <mutex>

#include "pipeline/engine/engine.hpp"

namespace framepipe {

/// All members may be used from several threads.
class Precedent {
 public:
  /// Null unless the last plan was made for the same part, strides and limits.
  std::shared_ptr<const Plan> plan_for(const Computation& job, const EngineOptions& options) const;
  void keep(const Computation& job, const EngineOptions& options, std::shared_ptr<const Plan> plan);
  void forget();

  /// Whether the last input had missing values. The next one then is likely to.
  std::atomic<bool> had_missing{false};

 private:
  struct Case {
    std::optional<Box> wanted;
    Shape in_stride;
    Shape out_stride;
    Backend backend = Backend::cpu;
    int device = 0;
    int threads = 0;
    Index memory = 0;
    bool fusion = true;
    bool operator==(const Case&) const = default;
  };
  static Case case_of(const Computation& job, const EngineOptions& options);

  mutable std::mutex mutex_;
  Case case_;
  std::shared_ptr<const Plan> plan_;
};

}  // namespace framepipe
