#include <algorithm>

#include "base/parallel.hpp"
#include "base/run.hpp"
#include "pipeline/engine/lane.hpp"

namespace framepipe {

Index host_memory_limit(const EngineOptions& options) {
  return options.memory > 0 ? options.memory : std::max<Index>(Run::current().free_memory() / 2, 16 << 20);
}

int useful_jobs(const Chain& chain, const EngineOptions& options) {
  Index largest = count(chain.input().shape()) * chain.input().type.bytes();
  for (const ChainStep& step : chain.steps())
    largest = std::max(largest, count(step.output.shape()) * step.output.type.bytes());
  // Each job should still fit as one block; a job that cannot is better served by all the memory and its own lanes.
  const Index fitting = host_memory_limit(options) / (6 * largest + (8 << 20));
  // Small files keep one thread each busy. Large ones use all threads, and only need to hide each other's pauses.
  const int wanted = options.backend == Backend::cuda ? 4 : std::min(thread_limit(), largest < 32 << 20 ? 8 : 2);
  return static_cast<int>(std::clamp<Index>(fitting, 1, wanted));
}

}  // namespace framepipe
