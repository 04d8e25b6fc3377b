// The limits of one piece of work. Runs side by side in one process share none of them.
#pragma once

#include <atomic>
#include <cfenv>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "base/function_ref.hpp"
#include "base/setting.hpp"
#include "base/shape.hpp"

namespace framepipe {

/// What is left out is as in the run that this one is started from, if any.
struct Limits {
  int threads = 0;
  const std::atomic<bool>* cancelled = nullptr;  ///< Once true, `check_interrupt` throws.
  const Wording* wording = nullptr;
};

/// While it lives, it is the current run of the thread that made it, of the pool's tasks that this thread starts, and
/// of the threads from `start_thread`. They compute in the default floating-point mode, whatever the caller's is.
class Run {
 public:
  explicit Run(const Limits& limits);
  ~Run();
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  /// Outside any run: one with every core that the process may use, which is never cancelled.
  static const Run& current();

  int threads() const { return threads_; }
  bool cancelled() const;
  const Wording& wording() const { return wording_; }
  /// What the host had free when this run first asked.
  Index free_memory() const;

  /// Calls `work` where the tasks that it starts get no more than this run's threads.
  void in_pool(FunctionRef<void()> work) const;

  /// While it lives, this thread works for the run.
  class Member {
   public:
    explicit Member(const Run& run);
    ~Member();
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;

   private:
    const Run* before_;
  };

 private:
  struct Pool;
  Run();

  const Run* outer_ = nullptr;
  int threads_;
  const std::atomic<bool>* cancelled_ = nullptr;
  const Wording& wording_;
  std::unique_ptr<Pool> pool_;
  std::fenv_t callers_mode_{};
  std::unique_ptr<Member> own_thread_;
  mutable std::once_flag sampled_;
  mutable Index free_memory_ = 0;
};

/// A thread that works for the current run, which must outlive it.
template <class Work>
std::jthread start_thread(Work work) {
  return std::jthread([&run = Run::current(), work = std::move(work)] {
    const Run::Member member(run);
    work();
  });
}

}  // namespace framepipe
