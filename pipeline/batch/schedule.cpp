#include "pipeline/batch/schedule.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "base/run.hpp"
#include "io/recordings.hpp"
#include "pipeline/batch/past.hpp"
#include "pipeline/batch/rivals.hpp"
#include "pipeline/batch/survey.hpp"

namespace framepipe {
namespace {

/// Plans the series of that number. Records a failure, and then gives null.
using Opener = std::function<std::unique_ptr<SeriesRun>(Index)>;

class Workers {
 public:
  Workers(Batch& batch, std::vector<Index> numbers, const Opener& open)
      : batch_(batch), numbers_(std::move(numbers)), open_(open) {}

  /// With `samples`, the length of all series together, they take turns. Returns those that were put off because they
  /// need more than a share of the memory.
  std::vector<Index> run(std::optional<Index> samples) {
    // The first series that needs work stands for the rest in the choice of back end.
    Task first = next_task();
    if (!first.run) return {};
    const Index left = std::ssize(numbers_) - next_ + 1;
    const Chain& chain = first.run->chain();
    const Index like_this = samples.value_or(left * first.run->samples()) / chain.input().axes.sample.size;
    const int at_once = batch_.executor.start(chain, std::max<Index>(like_this, 1), samples ? 1 : left);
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
    std::unique_ptr<SeriesRun> run;
  };

  void work(Task task) {
    try {
      while (task.run || (task = next_task()).run) {
        try {
          task.run->run();
        } catch (const NeedsAllMemory&) {
          const std::scoped_lock lock(mutex_);
          put_off_.push_back(task.number);
        }
        task.run.reset();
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
      std::unique_ptr<SeriesRun> run = open_(number);
      if (run && run->has_work()) return {number, std::move(run)};
    }
    return {};
  }

  Batch& batch_;
  std::vector<Index> numbers_;
  const Opener& open_;
  std::atomic<Index> next_{0};
  std::mutex mutex_;
  std::vector<Index> put_off_;
  std::exception_ptr stop_;  ///< What ends the whole batch.
};

void run_series(Batch& batch, Range numbers, std::optional<Index> samples, const Opener& open) {
  std::vector<Index> all(static_cast<std::size_t>(numbers.size()));
  std::iota(all.begin(), all.end(), numbers.begin);
  std::vector<Index> large = Workers(batch, std::move(all), open).run(samples);
  if (large.empty()) return;
  batch.executor.stop_sharing_memory();
  Workers(batch, std::move(large), open).run(samples);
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
    if (error_ && series_ == series && batch_.options.shard.count == 1) {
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

}  // namespace

void run_separately(Batch& batch, const std::vector<std::string>& inputs) {
  const auto input = [&](Index number) -> const std::string& { return inputs[static_cast<std::size_t>(number)]; };
  const Range share = share_of(batch.options.shard, std::ssize(inputs));
  Index bytes = 0;
  for (Index number = share.begin; number < share.end; ++number) bytes += recording_bytes(input(number));
  batch.journal.tell([&](Monitor& monitor) { monitor.begin(share.size(), bytes); });

  Unselected unselected(batch);
  run_series(batch, share, std::nullopt, [&](Index number) -> std::unique_ptr<SeriesRun> {
    const std::string& path = input(number);
    TimeSpan span;
    try {
      Series series{.timed = true, .fills_gaps = batch.config.fills_gaps()};
      batch.journal.note(path, series.parts.emplace_back(batch.config, path).recording->facts().notes);
      batch.journal.record(gaps_inside(series.parts.front()));
      span.add(series);
      return std::make_unique<SeriesRun>(batch, std::move(series), Range{0, 1});
    } catch (const NothingInLine& error) {
      unselected.add(error, span, {path});
    } catch (const std::exception&) {
      batch.journal.record_failure(path, batch.output.for_input(path));
    }
    batch.journal.skip_bytes(recording_bytes(path));
    return nullptr;
  });
  unselected.report(share.size());
}

void run_joined(Batch& batch, const std::vector<std::string>& inputs) {
  Timeline timeline = survey(batch, inputs);
  if (timeline.series.empty()) return;
  batch.roster = std::move(timeline.roster);
  std::vector<Index> starts{0};
  for (const Series& series : timeline.series) {
    starts.push_back(starts.back() + series.size());
    batch.longest_stretch = std::max(batch.longest_stretch, series.longest_stretch());
  }
  if (batch.config.every() > 0) settle_intervals(batch, timeline);
  const Range share = share_of(batch.options.shard, starts.back());
  const auto own_parts = [&](std::size_t series) {
    return Range{share.begin - starts[series], share.end - starts[series]};
  };
  Index bytes = 0;
  Index samples = 0;
  Index outputs = 0;
  for (std::size_t i = 0; i < timeline.series.size(); ++i) {
    const Range own = intersect(own_parts(i), {0, timeline.series[i].size()});
    outputs += outputs_of(batch, timeline.series[i], own);
    if (i > 0 && own.begin == 0 && !own.empty()) batch.journal.record({timeline.gaps[i - 1]});
    for (Index place = own.begin; place < own.end; ++place) {
      const Part& part = timeline.series[i].part(place);
      bytes += part.bytes;
      samples += part.axis().size;
      batch.journal.record(gaps_inside(part));
    }
  }
  batch.journal.tell([&](Monitor& monitor) { monitor.begin(batch.output.per_input() ? outputs : 1, bytes); });

  PastFinder past(batch.config, batch.output, batch.roster);
  Unselected unselected(batch);
  run_series(batch, {0, std::ssize(timeline.series)}, samples, [&](Index number) -> std::unique_ptr<SeriesRun> {
    Series& series = timeline.series[static_cast<std::size_t>(number)];
    const Range own = own_parts(static_cast<std::size_t>(number));
    std::vector<std::string> paths;
    const Range named = intersect(own, {0, batch.output.per_input() ? series.size() : 1});
    for (Index place = named.begin; place < named.end; ++place) paths.push_back(series.part(place).path);
    if (paths.empty()) return nullptr;
    TimeSpan span;
    span.add(series);
    try {
      if (batch.options.resume && batch.output.per_input()) past.find(series);
      return std::make_unique<SeriesRun>(batch, std::move(series), own);
    } catch (const NothingInLine& error) {
      unselected.add(error, span, paths);
    } catch (const std::exception&) {
      for (const std::string& path : paths) batch.journal.record_failure(path, batch.output.for_input(path));
    }
    return nullptr;
  });
  unselected.report(std::ssize(timeline.series));
}

}  // namespace framepipe
