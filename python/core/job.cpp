#include "python/core/job.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <chrono>
#include <future>
#include <set>

namespace framepipe::python {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto poll_interval = 100ms;
constexpr auto longest_brief_call = 50ms;

std::string as_keyword(std::string_view name, std::string_view value) {
  if (name == "report") return "the report";
  if (name == "overwrite" || name == "resume" || name == "watch") value = "true";
  const std::string_view key = name.substr(name.find('.') + 1);
  if (value.empty()) return fmt::format("`{}`", key);
  if (value == "true" || value == "false") return fmt::format("{}={}", key, value == "true" ? "True" : "False");
  const bool number = value.find_first_not_of("0123456789.e+-") == std::string_view::npos;
  return number ? fmt::format("{}={}", key, value) : fmt::format("{}=\"{}\"", key, value);
}

class Meter final : public Monitor {
 public:
  void begin(std::int64_t /*outputs*/, std::int64_t input_bytes) override { all_ = static_cast<double>(input_bytes); }
  void advance(double bytes, bool /*computed*/) override { done_ = done_ + bytes; }
  double fraction() const { return all_ > 0 ? std::min(done_ / all_, 1.0) : 0; }

 private:
  std::atomic<double> all_{0};
  std::atomic<double> done_{0};
};

/// Work that is under way. The GIL guards the list of all.
class Job {
 public:
  Job() {
    // The threads of the other jobs do not exist in a child.
    [[maybe_unused]] static const int forgets = pthread_atfork(nullptr, nullptr, [] { all().clear(); });
    all().insert(this);
  }
  ~Job() { all().erase(this); }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  static std::set<Job*>& all() {
    static auto& jobs = *new std::set<Job*>;
    return jobs;
  }

  std::atomic<bool> cancelled{false};
  bool abandoned = false;
};

/// The thread that ends the interpreter, once it has begun to.
std::optional<std::thread::id> last_thread;

/// Ends a daemon thread without a word.
[[noreturn]] void exit_thread() {
  PyErr_SetNone(PyExc_SystemExit);
  throw nb::python_error();
}

bool is_done_soon(const std::future<void>& work) {
  const nb::gil_scoped_release others_may_run;
  return work.wait_for(poll_interval) == std::future_status::ready;
}

void watch(std::future<void> work, Job& job, const Meter& meter, nb::handle progress) {
  const auto start = Clock::now();
  const auto show = [&](const auto& fraction) {
    if (!progress.is_none()) progress(fraction, std::chrono::duration<double>(Clock::now() - start).count());
  };
  try {
    while (!is_done_soon(work)) {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      show(meter.fraction());
    }
  } catch (...) {
    job.cancelled = true;
    while (!is_done_soon(work)) {
    }
    throw;
  }
  show(nb::none());
  work.get();
}

}  // namespace

const Wording python_wording{"as keywords", as_keyword};

void patiently(Flags& flags, FunctionRef<void(const RunOptions&)> work) {
  if (last_thread && last_thread != std::this_thread::get_id()) exit_thread();
  Job job;
  Meter meter;
  RunOptions options = flags.options;
  options.monitor = &meter;
  const auto run_it = [&] {
    const Run run({.cancelled = &job.cancelled, .wording = &python_wording});
    work(options);
  };
  const auto start = Clock::now();
  try {
    if (std::exchange(flags.brief, false)) {
      const nb::gil_scoped_release others_may_run;
      run_it();
    } else {
      watch(std::async(std::launch::async, run_it), job, meter, flags.progress);
    }
  } catch (const std::exception&) {
    if (job.abandoned) exit_thread();
    throw;
  }
  flags.brief = Clock::now() - start < longest_brief_call;
}

void stop_all_work() {
  last_thread = std::this_thread::get_id();
  while (!Job::all().empty()) {
    for (Job* job : Job::all()) job->cancelled = job->abandoned = true;
    const nb::gil_scoped_release others_may_run;
    std::this_thread::sleep_for(1ms);
  }
}

}  // namespace framepipe::python
