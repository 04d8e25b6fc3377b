// An engine's share of the machine's memory, and how its jobs divide it.
#include <algorithm>

#include "base/parallel.hpp"
#include "base/run.hpp"
#include "pipeline/engine/lane.hpp"
#include "pipeline/engine/turnstile.hpp"

namespace framepipe {
namespace {

/// The blocks that all jobs together should have under way. A file is written by one thread at a time, which takes
/// longer than a GPU needs for the rest.
int blocks_under_way(Backend backend) { return backend == Backend::cuda ? 8 : std::min(thread_limit(), 4); }

/// The limit, or else a safe share of what the machine and the process's control group have free.
Index host_memory_limit(const EngineOptions& options) {
  return options.memory > 0 ? options.memory : std::max<Index>(Run::current().free_memory() / 2, 16 << 20);
}

}  // namespace

Engine::Engine(const EngineOptions& options, std::shared_ptr<Crews> crews)
    : options_(options),
      crews_(crews ? std::move(crews) : std::make_shared<Crews>()),
      reading_(std::make_shared<Turnstile>()) {
  if (options.backend == Backend::cuda) crews_->hire(options)->lane(0);
}

Budget Engine::budget(const Access& source, const Access& sink) const {
  const bool gpu = options_.backend == Backend::cuda;
  std::call_once(measured_, [&] {
    host_bytes_ = host_memory_limit(options_);
    const Index usable = gpu ? crews_->hire(options_)->gpu_bytes_at_hand() / 10 * 8 : 0;
    gpu_bytes_ = options_.memory > 0 ? std::min(options_.memory, usable) : usable;
  });
  const Index host = host_bytes_ / options_.jobs;
  const auto cache = [&](const Access& access, Index share) {
    return std::min<Index>(host / (access.compressed || access.sequential ? share : 32), Index{1} << 30);
  };
  Budget budget{gpu ? gpu_bytes_ : host_bytes_, host_bytes_, 0, cache(source, 6), cache(sink, 12), 0};
  // More than two lanes would only wait for a pipe, or push each other's chunks out of the cache.
  const bool plain = !source.compressed && !source.sequential && !sink.sequential;
  budget.jobs = options_.jobs;
  budget.lanes = static_cast<int>(ceil_div(blocks_under_way(options_.backend), options_.jobs));
  if (!plain) budget.lanes = std::min(budget.lanes, 2);
  budget.staging = std::clamp<Index>(host / (gpu ? 8 : 64) / budget.lanes, 16, Index{gpu ? 32 : 8} << 20);
  budget.blocks = gpu ? gpu_bytes_ / options_.jobs
                      : host - budget.source_cache - budget.sink_cache - 2 * budget.staging * budget.lanes;
  budget.blocks -= budget.blocks / 20;  // For the operations' tables.
  return budget;
}

int useful_jobs(const Chain& chain, const EngineOptions& options) {
  Index largest = count(chain.input().shape()) * chain.input().type.bytes();
  for (const ChainStep& step : chain.steps())
    largest = std::max(largest, count(step.output.shape()) * step.output.type.bytes());
  // Each job should still fit as one block; a job that cannot is better served by all the memory and its own lanes.
  const Index fitting = host_memory_limit(options) / (6 * largest + (8 << 20));
  int wanted = blocks_under_way(options.backend);
  if (options.backend == Backend::cpu) {
    // Small files keep one thread each busy. Large ones use all threads, and only need to hide each other's pauses.
    if (largest < 32 << 20) wanted = std::min(thread_limit(), 8);
  } else if (open_gpu(options.device)->free_bytes() / wanted < 4 * largest) {
    wanted /= 2;  // A job with two lanes still has all its memory for a frame that cannot be cut.
  }
  return static_cast<int>(std::clamp<Index>(fitting, 1, wanted));
}

}  // namespace framepipe
