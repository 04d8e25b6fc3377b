#include "pipeline/watch/watch.hpp"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <future>
#include <thread>

#include "base/error.hpp"
#include "base/run.hpp"
#include "pipeline/batch/journal.hpp"
#include "pipeline/batch/paths.hpp"
#include "pipeline/batch/window.hpp"
#include "pipeline/failure.hpp"
#include "pipeline/watch/arrivals.hpp"
#include "pipeline/watch/local_stages.hpp"
#include "pipeline/watch/logbook.hpp"

namespace framepipe {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto between_looks = 100ms;
constexpr auto quiet_before_reading = 300ms;
/// A file that fails may be unfinished, or a disk full for a moment. It is tried at growing intervals.
constexpr auto silent_failing = 60s;
constexpr auto longest_failing = 1h;
constexpr auto time_to_finish = 10s;

class Watch {
 public:
  Watch(const Config& config, const std::vector<GivenPath>& paths, std::string output, const RunOptions& options)
      : config_(config),
        output_(std::move(output)),
        options_(options),
        logbook_(options.monitor, config.continuous()),
        arrivals_(paths, config.reads_raw()) {
    options_.monitor = &logbook_;
    options_.resume = true;
    if (config.continuous()) window_.emplace(config);
    if (!options_.session) options_.session.emplace();
  }

  Report run() {
    bool cancelled = false;
    try {
      while (look()) {
        run_round(false);
        std::this_thread::sleep_for(between_looks);
        check_interrupt();
      }
      run_round(true);
    } catch (const Interrupted&) {
      cancelled = true;
    }
    if (cancelled && caught_up_) finish_briefly();
    return logbook_.report();
  }

 private:
  /// An input whose outputs are not all made.
  struct Waiting {
    Clock::time_point since;
    Clock::time_point due;
    bool failed = false;
  };

  /// False once it has been idle for long enough.
  bool look() {
    const Arrivals::Changes changes = arrivals_.look();
    const Clock::time_point now = Clock::now();
    refuse_own_outputs(changes.changed);
    for (const std::string& path : changes.gone) {
      if (window_) window_->remove(path);
      waiting_.erase(path);
    }
    for (const std::string& path : changes.changed) {
      waiting_[path] = {!looked_ && is_old(path) ? now - longest_failing : now, now + quiet_before_reading};
    }
    if (!changes.changed.empty()) last_arrival_ = now;
    looked_ = true;
    const std::chrono::duration<double> idle = now - last_arrival_;
    return !options_.idle || idle.count() < *options_.idle || idle < quiet_before_reading;
  }

  static bool is_old(const std::string& path) {
    return std::chrono::system_clock::now() - std::chrono::system_clock::from_time_t(stamp_of(path).seconds) >
           silent_failing;
  }

  void refuse_own_outputs(const std::set<std::string>& inputs) {
    for (const std::string& input : inputs) {
      if (!last_written_.contains(absolute_path(input))) continue;
      throw UsageError(fmt::format("the output {} would be taken for a new input; write to another folder", input));
    }
    last_written_.clear();
  }

  /// With `last`, all outputs are made of the inputs that there are.
  void run_round(bool last) {
    std::set<std::string> fresh;
    std::set<std::string> unready;
    const Clock::time_point now = Clock::now();
    for (const auto& [path, waiting] : waiting_) {
      if (waiting.failed) {
        if (waiting.due <= now || last) fresh.insert(path);
      } else {
        (waiting.due <= now && !arrivals_.has_changed(path) ? fresh : unready).insert(path);
      }
    }
    if (fresh.empty() && !last) return;
    const Run round(Limits{});  // It measures the free memory anew.
    std::vector<Outcome> failures;
    if (window_) {
      for (const std::string& path : unready) window_->add_hole(path);
      for (const std::string& path : fresh) open(path, *window_, failures);
      for (bool due = window_->begin_round(last); due;) due = !run_on(window_->inputs(), failures);
    } else if (!fresh.empty()) {
      run_on({fresh.begin(), fresh.end()}, failures);
    }
    settle(fresh, failures, last);
    malloc_trim(0);  // Each round's threads would leave their heaps full while the watch waits.
  }

  void open(const std::string& path, Window& window, std::vector<Outcome>& failures) {
    check_interrupt();
    try {
      Journal journal(&logbook_);
      const Part& part = window.add(path, journal);
      if (!checked_) checked_ = require_local_stages(config_, part);
    } catch (const NeedsWholeRecording&) {
      throw;
    } catch (const std::exception& error) {
      check_interrupt();
      failures.push_back({.status = Outcome::Status::failed, .input = path, .error = as_error(error, path)});
      window.add_hole(path);
    }
  }

  /// False if the window has had to grow.
  bool run_on(const std::vector<std::string>& inputs, std::vector<Outcome>& failures) {
    Report report = run_batch(config_, inputs, output_, options_, window_ ? &*window_ : nullptr);
    if (report.interrupted) throw Interrupted();
    if (!std::exchange(caught_up_, true) && fits_no_input(report)) throw_any_failure(report);
    for (const Outcome& outcome : report.outcomes) {
      if (outcome.error) failures.push_back(outcome);
      if (outcome.status == Outcome::Status::written) last_written_.insert(absolute_path(outcome.output));
    }
    logbook_.add(std::move(report));
    return !window_ || window_->was_wide_enough();
  }

  void settle(std::set<std::string> tried, const std::vector<Outcome>& failures, bool last) {
    const Clock::time_point now = Clock::now();
    std::set<std::string> again;
    for (const Outcome& failure : failures) {
      if (stamp_of(failure.input) == FileStamp{}) continue;
      const auto [entry, is_new] = waiting_.try_emplace(failure.input, Waiting{now, now});
      if (!is_new && !tried.contains(failure.input)) continue;
      Waiting& waiting = entry->second;
      const auto failing = now - waiting.since;
      if (last || failing >= silent_failing) logbook_.add_failure(failure);
      waiting = {waiting.since, now + std::max<Clock::duration>(failing / 2, quiet_before_reading), true};
      (failing < longest_failing ? again : tried).insert(failure.input);
    }
    for (const std::string& path : tried) {
      if (!again.contains(path)) waiting_.erase(path);
    }
  }

  /// The outputs that waited for more input are made too, if that takes no longer than a person or a service waits.
  void finish_briefly() {
    std::atomic<bool> too_late{false};
    const Limits limits{Run::current().threads(), &too_late, &Run::current().wording()};
    // A thread of its own is no member of the cancelled run.
    std::future<void> finish = std::async(std::launch::async, [&] {
      const Run run(limits);
      look();
      std::this_thread::sleep_for(quiet_before_reading);
      run_round(true);
    });
    too_late = finish.wait_for(time_to_finish) == std::future_status::timeout;
    try {
      finish.get();
    } catch (const Interrupted&) {
      logbook_.warn({"", "the newest outputs would take too long, and are left for the next start"});
    }
  }

  const Config& config_;
  std::string output_;
  RunOptions options_;
  Logbook logbook_;
  Arrivals arrivals_;
  std::optional<Window> window_;  ///< Of a continuous recording.
  std::map<std::string, Waiting> waiting_;
  std::set<std::string> last_written_;
  Clock::time_point last_arrival_ = Clock::now();
  bool looked_ = false;
  bool checked_ = false;
  bool caught_up_ = false;
};

}  // namespace

Report watch_batch(const Config& config, const std::vector<std::string>& given_inputs, const std::string& given_output,
                   const RunOptions& options) {
  const std::vector<GivenPath> paths = input_paths(config, given_inputs);
  if (std::ranges::any_of(paths, is_standard_stream, &GivenPath::text)) {
    throw UsageError(setting("watch") + " needs files; name a folder or a pattern in place of -");
  }
  if (options.shard.count > 1) {
    throw UsageError(fmt::format("{} cannot be shared out; run the files so far with {}, and then watch in one process",
                                 setting("watch"), setting("shard")));
  }
  if (!options.dry_run) return Watch(config, paths, given_output, options).run();
  RunOptions resuming = options;
  resuming.resume = true;
  return run_batch(config, given_inputs, given_output, resuming);
}

}  // namespace framepipe
