#include "base/run.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>

#include "base/machine.hpp"

namespace framepipe {
namespace {

thread_local const Run* current_run = nullptr;

/// The lanes of all jobs enter the pool at once, and none should wait for a place in it.
constexpr int places_for_lanes = 16;

/// oneTBB prints a warning if it is asked for more than the machine or the host program allows.
int pool_workers(int threads) {
  const auto allowed = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  return std::min({threads, tbb::info::default_concurrency(), static_cast<int>(allowed)}) - 1;
}

}  // namespace

/// Takes no thread and no memory until it is first used.
struct Run::Pool {
  explicit Pool(int threads) : arena(pool_workers(threads) + places_for_lanes, places_for_lanes) {}
  tbb::task_arena arena;
};

Run::Run()
    : threads_(usable_cores(tbb::info::default_concurrency())),
      wording_(library_wording),
      pool_(std::make_unique<Pool>(threads_)) {}

Run::Run(const Limits& limits)
    : outer_(&current()),
      threads_(limits.threads > 0 ? limits.threads : outer_->threads_),
      cancelled_(limits.cancelled),
      wording_(limits.wording != nullptr ? *limits.wording : outer_->wording_),
      pool_(std::make_unique<Pool>(threads_)),
      own_thread_(std::make_unique<Member>(*this)) {
  std::fegetenv(&callers_mode_);
  std::fesetenv(FE_DFL_ENV);
}

Run::~Run() {
  if (own_thread_) std::fesetenv(&callers_mode_);
}

const Run& Run::current() {
  if (current_run != nullptr) return *current_run;
  static const Run unlimited;
  return unlimited;
}

bool Run::cancelled() const {
  return (cancelled_ != nullptr && *cancelled_) || (outer_ != nullptr && outer_->cancelled());
}

Index Run::free_memory() const {
  std::call_once(sampled_, [this] { free_memory_ = usable_memory_bytes(); });
  return free_memory_;
}

void Run::in_pool(FunctionRef<void()> work) const { pool_->arena.execute(work); }

Run::Member::Member(const Run& run) : before_(std::exchange(current_run, &run)) {}

Run::Member::~Member() { current_run = before_; }

}  // namespace framepipe
