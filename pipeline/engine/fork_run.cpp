// Hands the trunk's blocks to the branches, and ends each branch.
#include <algorithm>
#include <iterator>
#include <list>
#include <map>

#include "base/compute_error.hpp"
#include "pipeline/engine/fan_out.hpp"
#include "pipeline/engine/fork.hpp"
#include "pipeline/engine/pass_runner.hpp"
#include "pipeline/engine/result_watch.hpp"
#include "pipeline/failure.hpp"

namespace framepipe {
namespace {

/// One branch, from its first block to its result.
class BranchRun {
 public:
  BranchRun(const Branch& branch, const Computation& job, Source& source, Sink& sink, const Supply& supply,
            const EngineOptions& options, Context& context)
      : branch_(branch),
        options_(options),
        watch_(sink, branch.plan, job),
        ends_{.source = &source, .sink = &watch_, .scratch_folder = job.scratch_folder},
        observers_(branch.plan, branch.pass()),
        to_(destination(branch.plan, 0, context, ends_)) {
    from_.supply = supply;
    tally_.losses().gauge = job.encoding.gauge;
    context.synchronize();
  }

  void take(const Box& box, const Block& block, Lane& lane) {
    runner_for(branch_.strip_of(box), lane.context()).take(branch_.sweep, box, lane, block);
  }

  /// `trunk` is what the shared steps have to report.
  RunResult finish(Crew& crew, const RunResult& trunk) {
    for (auto& [corner, strip] : strips_) strip.close_strip(crew, branch_.sweep);
    strips_.clear();
    std::vector<SideArray> tables = trunk.side_arrays;
    observers_.finish(tables);
    RunResult result = run_passes(branch_.plan, 1, std::move(to_), crew, ends_, tally_, {});
    std::ranges::move(result.side_arrays, std::back_inserter(tables));
    result.side_arrays = std::move(tables);
    result.times.insert(result.times.begin(), trunk.times.begin(), trunk.times.end());
    result.warnings.insert(result.warnings.begin(), trunk.warnings.begin(), trunk.warnings.end());
    result.missing_values += trunk.missing_values;
    result.met_missing = result.met_missing || trunk.met_missing;
    watch_.finish(result);
    return result;
  }

 private:
  PassRunner& runner_for(const Box& strip, Context& context) {
    const std::scoped_lock lock(mutex_);
    const auto [entry, fresh] =
        strips_.try_emplace({strip.frame.begin, strip.vector.begin, strip.sample.begin}, branch_.plan, branch_.pass(),
                            from_, *to_, observers_, ends_, tally_, options_);
    if (fresh) entry->second.open_strip(context, strip);
    return entry->second;
  }

  const Branch& branch_;
  const EngineOptions& options_;
  ResultWatch watch_;
  Ends ends_;
  Tally tally_;
  Observers observers_;
  Holder from_;
  std::unique_ptr<Holder> to_;
  std::mutex mutex_;
  std::map<std::array<Index, 3>, PassRunner> strips_;
};

class Followers final : public Outlet {
 public:
  Followers(const Plan& trunk, const FanOut& fan, Role time, std::span<const Computation* const> jobs,
            std::span<Recipient> recipients, Crews& crews, const EngineOptions& options)
      : fan_(fan), source_(jobs.front()->source), crews_(crews), options_(options) {
    // The trunk's tables belong in every result, so all must wait for them.
    const bool waits = std::ranges::any_of(trunk.steps, &Step::observes);
    for (const Branch& branch : fan.branches()) {
      const bool in_turn = branch.gathers() || framepipe::takes_turns(branch.plan, branch.pass());
      const bool early = !waits && fan.cells(time).of(branch.tracks[time]).end < fan.cells(time).wanted.end;
      followers_.emplace_back(branch, *jobs[branch.job], recipients[branch.job], in_turn, early);
      takes_turns_ = takes_turns_ || in_turn;
    }
  }

  void begin(Tally& tally, const Supply& supply) override {
    trunk_tally_ = &tally;
    supply_ = supply;
  }
  bool takes_turns() const override { return takes_turns_; }
  bool wants(const Box& cells) const override {
    return std::ranges::any_of(
        followers_, [&](const Follower& each) { return !each.over && count(fan_.box_of(each.branch, cells)) > 0; });
  }

  void take(const Box& cells, const Block& block, Lane& lane, bool in_turn) override {
    for (Follower& each : followers_) {
      const Box box = each.in_turn == in_turn && !each.over ? fan_.box_of(each.branch, cells) : Box{};
      if (count(box) == 0) continue;
      attempt(each, [&] {
        started(each, lane.context()).take(box, block, lane);
        if ((each.values_left -= count(box)) == 0 && each.early) finish_early(each);
      });
    }
  }

  /// Ends those that are left. The first of them reports the trunk's times and counts.
  void finish(Crew& crew, RunResult trunk) {
    for (Follower& each : followers_) {
      if (!each.over) attempt(each, [&] { finish(each, crew, trunk); });
      if (!each.reported_trunk) continue;
      trunk.times.clear();
      trunk.missing_values = 0;
    }
  }

  void fail(const std::exception_ptr& failure) {
    for (Follower& each : followers_) {
      if (!each.over) each.recipient.failure = failure;
    }
  }

 private:
  struct Follower {
    Follower(const Branch& own, const Computation& own_job, Recipient& to, bool ordered, bool ends_early)
        : branch(own),
          job(own_job),
          recipient(to),
          in_turn(ordered),
          early(ends_early),
          values_left(count(own.sweep.box)),
          over(to.failure != nullptr) {}

    const Branch& branch;
    const Computation& job;
    Recipient& recipient;
    bool in_turn;
    bool early;  ///< Whether it ends while the trunk goes on, so that an interrupted run keeps its output.
    std::atomic<Index> values_left;
    std::atomic<bool> over;
    bool reported_trunk = false;
    std::mutex mutex;
    std::unique_ptr<BranchRun> run;
  };

  static void attempt(Follower& each, FunctionRef<void()> work) {
    const std::exception_ptr failure = failure_of(work);
    if (failure && !each.over.exchange(true)) each.recipient.failure = failure;
  }

  BranchRun& started(Follower& each, Context& context) {
    const std::scoped_lock lock(each.mutex);
    if (each.run) return *each.run;
    each.recipient.starting();
    each.run =
        std::make_unique<BranchRun>(each.branch, each.job, source_, *each.recipient.sink, supply_, options_, context);
    return *each.run;
  }

  void finish(Follower& each, Crew& crew, const RunResult& trunk) {
    RunResult result = each.run->finish(crew, trunk);
    each.run.reset();
    each.recipient.done(std::move(result));
    each.reported_trunk = !trunk.times.empty();
    each.over = true;
  }

  void finish_early(Follower& each) {
    RunResult trunk;
    try {
      trunk = trunk_tally_->result();
    } catch (const ComputeError&) {
      return;  // Later blocks may still clear the trunk of that.
    }
    source_.finish();
    const std::scoped_lock lock(finishing_);
    const std::shared_ptr<Crew> crew = crews_.hire(options_);
    finish(each, *crew, {.met_missing = trunk.met_missing, .warnings = std::move(trunk.warnings)});
    crew->trim(0, 0);
  }

  const FanOut& fan_;
  Source& source_;
  Crews& crews_;
  const EngineOptions& options_;
  std::list<Follower> followers_;
  bool takes_turns_ = false;
  Tally* trunk_tally_ = nullptr;
  Supply supply_;
  std::mutex finishing_;
};

}  // namespace

void Fork::run(std::span<Recipient> recipients, const std::function<void(double)>& progress) const {
  const Computation& first = *jobs_.front();
  first.source.set_cache(trunk_->request.budget.source_cache);
  const std::shared_ptr<Crew> crew = engine_.crews_->hire(engine_.options());
  Followers followers(*trunk_, *fan_, time_, jobs_, recipients, *engine_.crews_, engine_.options());
  const Ends ends{.source = &first.source,
                  .scratch_folder = first.scratch_folder,
                  .reading = engine_.reading_.get(),
                  .outlet = &followers};
  const std::exception_ptr failure =
      failure_of([&] { followers.finish(*crew, run_plan(*trunk_, *crew, ends, progress)); });
  if (failure) followers.fail(failure);
}

}  // namespace framepipe
