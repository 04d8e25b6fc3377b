#include "base/parallel.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/run.hpp"

namespace framepipe {
namespace {

/// While it lives, this thread is one of `workers` that share the pool.
class Sharing {
 public:
  explicit Sharing(int workers) : saved_(std::exchange(current, workers)) {}
  ~Sharing() { current = saved_; }
  Sharing(const Sharing&) = delete;
  Sharing& operator=(const Sharing&) = delete;

  static inline thread_local int current = 1;

 private:
  int saved_;
};

#if defined(__x86_64__)
constexpr std::uint64_t flush_bits = 0x8040;
std::uint64_t float_mode() { return __builtin_ia32_stmxcsr(); }
void set_float_mode(std::uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#else
// Other processors handle subnormal numbers at full speed.
constexpr std::uint64_t flush_bits = 0;
std::uint64_t float_mode() { return 0; }
void set_float_mode(std::uint64_t /*mode*/) {}
#endif

#ifdef __SANITIZE_THREAD__
bool pool_is_usable() { return false; }  // ThreadSanitizer cannot see the synchronisation inside a prebuilt oneTBB.
#else
/// A child of `fork` has none of the pool's threads, and may have the locks that they held.
bool pool_is_usable() {
  static bool forked = false;
  static const bool watched = pthread_atfork(nullptr, nullptr, [] { forked = true; }) == 0;
  return watched && !forked;
}
#endif

/// Any number of calls of `work` do all of it.
void run_workers(int workers, FunctionRef<void()> work) {
  if (!pool_is_usable()) {
    std::vector<std::jthread> others;
    for (int i = 1; i < std::min(workers, threads_at_hand()); ++i) others.emplace_back([&] { work(); });
    return work();
  }
  // Isolation keeps a waiting thread from starting unrelated tasks on top of its own buffers.
  Run::current().in_pool([&] {
    tbb::this_task_arena::isolate([&] {
      tbb::parallel_for(
          0, workers, [&](int) { work(); }, tbb::simple_partitioner());
    });
  });
}

}  // namespace

FlushDenormals::FlushDenormals(bool flush) : saved_(float_mode()) {
  set_float_mode(flush ? saved_ | flush_bits : saved_ & ~flush_bits);
}

FlushDenormals::~FlushDenormals() { set_float_mode(saved_); }

int thread_limit() { return Run::current().threads(); }

int threads_at_hand() { return std::max(thread_limit() / Sharing::current, 1); }

void parallel_for(Index count, FunctionRef<void(Index)> task) {
  const auto unless_interrupted = [&](Index i) {
    if (i > 0) check_interrupt();
    task(i);
  };
  if (count <= 1 || thread_limit() == 1) {
    for (Index i = 0; i < count; ++i) unless_interrupted(i);
    return;
  }
  std::atomic<Index> next{0};
  std::exception_ptr failure;
  std::once_flag failed;
  const bool flush = (float_mode() & flush_bits) != 0;
  const auto workers = static_cast<int>(std::min<Index>(count, thread_limit()));
  const int all_workers = std::min(workers * Sharing::current, thread_limit());
  const Run& run = Run::current();
  run_workers(workers, [&] {
    const Run::Member member(run);
    const Sharing sharing(all_workers);
    const FlushDenormals like_the_caller(flush);
    try {
      for (Index i = next++; i < count; i = next++) unless_interrupted(i);
    } catch (...) {
      next = count;
      std::call_once(failed, [&] { failure = std::current_exception(); });
    }
  });
  if (failure) std::rethrow_exception(failure);
}

void parallel_ranges(Index count, Index grain, FunctionRef<void(Range)> task) {
  parallel_for(ceil_div(count, grain), [&](Index i) { task({i * grain, std::min(count, (i + 1) * grain)}); });
}

}  // namespace framepipe
