// The one thread pool. It hides oneTBB, whose headers are slow to compile.
#pragma once

#include "base/function_ref.hpp"
#include "base/shape.hpp"

namespace framepipe {

int thread_limit();

/// The pool, divided among the tasks of the `parallel_for` calls around this one. Results must not depend on it.
int threads_at_hand();

/// Runs `task(0)` ... `task(count - 1)` on the pool and rethrows the first exception. Calls may nest.
void parallel_for(Index count, FunctionRef<void(Index)> task);

/// Likewise for 0 ... count - 1 cut into ranges of `grain`. The cuts do not depend on the number of threads.
void parallel_ranges(Index count, Index grain, FunctionRef<void(Range)> task);

/// While it lives, this thread and the tasks that it starts take subnormal numbers as zero. A decaying filter state
/// would otherwise slow the arithmetic a hundredfold.
class FlushDenormals {
 public:
  explicit FlushDenormals(bool flush = true);
  ~FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  std::uint64_t saved_;
};

}  // namespace framepipe
