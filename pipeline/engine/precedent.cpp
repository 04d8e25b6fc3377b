#include "pipeline/engine/precedent.hpp"

#include "base/parallel.hpp"

namespace framepipe {

Precedent::Case Precedent::case_of(const Computation& job, const EngineOptions& options) {
  return {job.wanted,
          job.resident->input.stride,
          job.resident->output.stride,
          options.backend,
          options.device,
          thread_limit(),
          options.memory,
          options.fusion};
}

std::shared_ptr<const Plan> Precedent::plan_for(const Computation& job, const EngineOptions& options) const {
  const std::scoped_lock lock(mutex_);
  return case_ == case_of(job, options) ? plan_ : nullptr;
}

void Precedent::keep(const Computation& job, const EngineOptions& options, std::shared_ptr<const Plan> plan) {
  const std::scoped_lock lock(mutex_);
  case_ = case_of(job, options);
  plan_ = std::move(plan);
}

void Precedent::forget() {
  const std::scoped_lock lock(mutex_);
  plan_.reset();
}

}  // namespace framepipe
