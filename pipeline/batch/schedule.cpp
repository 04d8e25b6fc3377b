#include "pipeline/batch/schedule.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "base/run.hpp"
#include "io/recordings.hpp"
#include "pipeline/batch/past.hpp"
#include "pipeline/batch/rivals.hpp"
#include "pipeline/batch/spilled.hpp"
#include "pipeline/batch/survey.hpp"
#include "pipeline/batch/turns.hpp"
#include "pipeline/batch/window.hpp"
#include "pipeline/failure.hpp"

namespace framepipe {
namespace {

using Runs = std::vector<std::unique_ptr<SeriesRun>>;

struct Course {
  /// Plans the series of that number, for one output or for each. Records failures, and leaves those out.
  std::function<Runs(Index)> open;
  std::function<void(Runs&)> run;
  /// Waits for other runs that make its outputs.
  std::function<Turns(Index)> wait = [](Index /*number*/) { return Turns(); };
};

class Workers {
 public:
  Workers(Batch& batch, std::vector<Index> numbers, const Course& course)
      : batch_(batch), numbers_(std::move(numbers)), course_(course) {}

  /// With `samples`, the length of all series together, they take turns. Returns those that were put off because they
  /// need more than a share of the memory.
  std::vector<Index> run(std::optional<Index> samples) {
    // The first series that needs work stands for the rest in the choice of back end.
    Task first = next_task();
    if (first.runs.empty()) return {};
    const Index left = std::ssize(numbers_) - next_ + 1;
    int at_once = 1;
    for (const auto& run : first.runs) {
      const Index like_this = samples.value_or(left * run->samples()) / run->chain().input().axes.sample.size;
      at_once = batch_.executor.start(run->chain(), std::max<Index>(like_this, 1), samples ? 1 : left);
    }
    {
      std::vector<std::jthread> helpers;
      for (int i = 1; i < at_once && !batch_.options.dry_run; ++i)
        helpers.push_back(start_thread([this] { work({}); }));
      work(std::move(first));
    }
    if (stop_) std::rethrow_exception(stop_);
    return std::move(put_off_);
  }

 private:
  struct Task {
    Index number = 0;
    Turns turns;
    Runs runs;
  };

  void work(Task task) {
    try {
      while (!task.runs.empty() || !(task = next_task()).runs.empty()) {
        try {
          course_.run(task.runs);
        } catch (const NeedsAllMemory&) {
          const std::scoped_lock lock(mutex_);
          put_off_.push_back(task.number);
        }
        task.runs.clear();
        task.turns.clear();
      }
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!stop_) stop_ = std::current_exception();
      next_ = std::ssize(numbers_);
    }
  }

  /// Passes over the series that fail or need no work.
  Task next_task() {
    for (Index i = next_++; i < std::ssize(numbers_); i = next_++) {
      check_interrupt();
      const Index number = numbers_[static_cast<std::size_t>(i)];
      Turns turns = course_.wait(number);
      Runs runs = course_.open(number);
      std::erase_if(runs, [](const auto& run) { return !run->has_work(); });
      if (!runs.empty()) return {number, std::move(turns), std::move(runs)};
    }
    return {};
  }

  Batch& batch_;
  std::vector<Index> numbers_;
  const Course& course_;
  std::atomic<Index> next_{0};
  std::mutex mutex_;
  std::vector<Index> put_off_;
  std::exception_ptr stop_;  ///< What ends the whole batch.
};

void run_series(Batch& batch, Range numbers, std::optional<Index> samples, const Course& course) {
  std::vector<Index> all(static_cast<std::size_t>(numbers.size()));
  std::iota(all.begin(), all.end(), numbers.begin);
  std::vector<Index> large = Workers(batch, std::move(all), course).run(samples);
  if (large.empty()) return;
  batch.executor.stop_sharing_memory();
  Workers(batch, std::move(large), course).run(samples);
}

/// The series that a window in time leaves nothing of. That is an error only if they are all.
class Unselected {
 public:
  explicit Unselected(Batch& batch) : batch_(batch) {}

  void add(const NothingInLine& error, const TimeSpan& span, const std::vector<std::string>& inputs) {
    const std::scoped_lock lock(mutex_);
    ++series_;
    span_.add(span);
    if (!error_) error_.emplace(error);
    inputs_.insert(inputs_.end(), inputs.begin(), inputs.end());
  }

  /// Of a batch that has so many series. A shard cannot tell whether the others find something.
  void report(Index series) {
    if (error_ && series_ == series && batch_.options.shard.count == 1 && !batch_.options.watch) {
      const std::string& input = inputs_.front();
      return batch_.journal.record(
          {Outcome::Status::failed, input, batch_.output.for_input(input), span_.explain(*error_)});
    }
    for (const std::string& input : inputs_) batch_.journal.record({Outcome::Status::empty, input});
  }

 private:
  Batch& batch_;
  std::mutex mutex_;
  Index series_ = 0;
  TimeSpan span_;
  std::optional<NothingInLine> error_;
  std::vector<std::string> inputs_;
};

/// About how many outputs some parts of a series have.
Index outputs_of(const Batch& batch, const Series& series, Range parts) {
  const std::int64_t every = batch.config.every();
  if (every == 0) return parts.size();
  Index intervals = 0;
  std::int64_t next = INT64_MIN;
  for (Index place = parts.begin; place < parts.end; ++place) {
    const Part& part = series.part(place);
    const auto number = [&](Index sample) { return interval_of(instant_of(part.moment(sample)).value_or(0), every); };
    const Range own{std::max(next, number(0)), number(part.axis().size - 1) + 1};
    intervals += std::max<Index>(own.size(), 0);
    next = std::max(next, own.end);
  }
  return intervals;
}

/// A continuous recording, for one output.
class JoinedRun {
 public:
  JoinedRun(Batch& batch, const std::vector<std::string>& inputs) : batch_(batch), inputs_(inputs) { lay_out(); }

  /// About how many this shard has.
  Index outputs() const { return batch_.output.per_input() || timeline_.series.empty() ? outputs_ : 1; }
  Index bytes() const { return bytes_; }

  void run(Junction& junction) {
    while (!timeline_.series.empty()) {
      const std::size_t damaged = batch_.damaged.size();
      run_round(junction);
      if (batch_.damaged.size() == damaged) return;
      lay_out();
    }
  }

 private:
  void lay_out() {
    ++batch_.round;
    timeline_ = survey(batch_, inputs_);
    if (batch_.window != nullptr) batch_.window->survey(timeline_, batch_.damaged);
    if (timeline_.series.empty()) return;
    batch_.roster = std::move(timeline_.roster);
    batch_.longest_stretch =
        std::max(timeline_.longest_stretch(), batch_.window != nullptr ? batch_.window->longest_stretch() : 0);
    if (batch_.config.every() > 0) settle_intervals(batch_, timeline_);
    if (batch_.round == 1) take_share();
    bytes_ = samples_ = outputs_ = 0;
    for (std::size_t i = 0; i < timeline_.series.size(); ++i) {
      const Series& series = timeline_.series[i];
      const Range own = own_parts(series);
      outputs_ += outputs_of(batch_, series, own);
      if (i > 0 && own.begin == 0 && !own.empty()) batch_.journal.record({timeline_.gaps[i - 1]});
      for (Index place = own.begin; place < own.end; ++place) {
        bytes_ += series.part(place).bytes;
        samples_ += series.part(place).axis().size;
        batch_.journal.record(gaps_inside(series.part(place)), series.fills_gaps);
      }
    }
  }

  void take_share() {
    if (batch_.options.shard.count == 1) return;
    std::vector<const Part*> all;
    for (const Series& series : timeline_.series) {
      for (const Part& part : series.parts) all.push_back(&part);
    }
    const Range share = share_of(batch_.options.shard, std::ssize(all));
    for (Index i = share.begin; i < share.end; ++i) batch_.own_inputs.insert(all[static_cast<std::size_t>(i)]->path);
  }

  Range own_parts(const Series& series) const {
    if (batch_.options.shard.count == 1) return {0, series.size()};
    Range own;
    for (Index place = 0; place < series.size(); ++place) {
      if (batch_.own_inputs.contains(series.part(place).path)) own = {own.empty() ? place : own.begin, place + 1};
    }
    return own;
  }

  void run_round(Junction& junction) {
    TimedOutputs existing(batch_.output);
    PastFinder past(batch_.config, batch_.output, batch_.roster, existing);
    Unselected unselected(batch_);
    const auto open = [&](Index number) {
      Series& series = timeline_.series[static_cast<std::size_t>(number)];
      const Range own = own_parts(series);
      std::vector<std::string> paths;
      const Range named = intersect(own, {0, batch_.output.per_input() ? series.size() : 1});
      for (Index place = named.begin; place < named.end; ++place) paths.push_back(series.part(place).path);
      Runs runs;
      if (paths.empty()) return runs;
      TimeSpan span;
      span.add(series);
      try {
        if (batch_.window != nullptr) {
          batch_.window->place(series, batch_.output, [&] { past.find(series); });
        } else if (batch_.options.resume && batch_.output.per_input()) {
          past.find(series);
        }
        runs.push_back(std::make_unique<SeriesRun>(batch_, std::move(series), own, existing));
      } catch (const NothingInLine& error) {
        unselected.add(error, span, paths);
      } catch (const std::exception&) {
        for (const std::string& path : paths) batch_.journal.record_failure(path, batch_.output.for_input(path));
      }
      return runs;
    };
    const Index series = std::ssize(timeline_.series);
    run_series(batch_, {0, series}, samples_, {open, [&](Runs& runs) { runs.front()->run(junction); }});
    unselected.report(series);
  }

  Batch& batch_;
  const std::vector<std::string>& inputs_;
  Timeline timeline_;
  Index outputs_ = 0;
  Index bytes_ = 0;
  Index samples_ = 0;
};

/// Opens a separate input for all outputs.
Part opened_for(const std::deque<Batch>& batches, const std::string& path, Index bytes) {
  const Batch& first = batches.front();
  Part part(first.config, path, bytes);
  part.tell_notes(first.journal);
  first.journal.record(gaps_inside(part), first.config.fills_gaps());
  if (batches.size() > 1 && part.access.sequential && !first.options.dry_run) {
    part.recording = spilled_input(part.recording, scratch_beside(first.options.scratch, first.output.for_input(path)));
  }
  return part;
}

}  // namespace

void run_separately(std::deque<Batch>& batches, std::size_t shared_stages, const std::vector<std::string>& inputs) {
  Batch& first = batches.front();
  const auto input = [&](Index number) -> const std::string& { return inputs[static_cast<std::size_t>(number)]; };
  const Range share = share_of(first.options.shard, std::ssize(inputs));
  std::vector<Index> sizes;
  for (Index number = share.begin; number < share.end; ++number) sizes.push_back(recording_bytes(input(number)));
  const Index bytes = std::reduce(sizes.begin(), sizes.end());
  first.journal.tell([&](Monitor& monitor) { monitor.begin(share.size() * std::ssize(batches), bytes); });

  std::deque<Unselected> unselected(batches.begin(), batches.end());
  const auto open = [&](Index number) {
    const std::string& path = input(number);
    const Index size = sizes[static_cast<std::size_t>(number - share.begin)];
    std::optional<Part> part;
    const std::exception_ptr unopened = failure_of([&] { part = opened_for(batches, path, size); });
    Runs runs;
    for (std::size_t i = 0; i < batches.size(); ++i) {
      Batch& batch = batches[i];
      TimeSpan span;
      try {
        if (unopened) std::rethrow_exception(unopened);
        Series series{.timed = true, .fills_gaps = batch.config.fills_gaps()};
        series.parts.push_back(i == 0 ? *part : part->for_config(batch.config));
        span.add(series);
        TimedOutputs existing(batch.output);
        runs.push_back(std::make_unique<SeriesRun>(batch, std::move(series), Range{0, 1}, existing));
        continue;
      } catch (const NothingInLine& error) {
        unselected[i].add(error, span, {path});
      } catch (const std::exception&) {
        batch.journal.record_failure(path, batch.output.for_input(path));
      }
      batch.journal.skip_bytes(size);
    }
    return runs;
  };
  const auto run = [&](Runs& runs) {
    Junction junction(first.executor, shared_stages);
    junction.side_by_side(runs.size(), [&](std::size_t i) { runs[i]->run(junction); });
  };
  std::vector<PathPattern> patterns;
  patterns.reserve(batches.size());
  for (const Batch& batch : batches) patterns.push_back(batch.output);
  const auto wait = [&](Index number) { return take_turns(patterns, stem_of(input(number)), {}, first.options); };
  run_series(first, share, std::nullopt, {open, run, wait});
  for (Unselected& each : unselected) each.report(share.size());
}

void run_joined(std::deque<Batch>& batches, std::size_t shared_stages, const std::vector<std::string>& inputs) {
  const Batch& first = batches.front();
  const std::string scratch = scratch_beside(first.options.scratch, first.output.for_input(inputs.front()));
  const auto parts = std::make_shared<PartOpener>(batches.size(), StampStore(first.options.memory, scratch));
  std::deque<JoinedRun> runs;
  Index outputs = 0;
  Index bytes = 0;
  for (Batch& batch : batches) {
    batch.parts = parts;
    outputs += runs.emplace_back(batch, inputs).outputs();
    bytes = std::max(bytes, runs.back().bytes());
  }
  first.journal.tell([&](Monitor& monitor) { monitor.begin(outputs, bytes); });
  Junction junction(first.executor, shared_stages);
  junction.side_by_side(runs.size(), [&](std::size_t i) { runs[i].run(junction); });
}

}  // namespace framepipe
