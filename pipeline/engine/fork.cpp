// Chooses the roles along which the shared blocks may be cut, and the jobs that follow them.
#include "pipeline/engine/fork.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "kernels/runtime/windowed.hpp"
#include "pipeline/engine/fan_out.hpp"
#include "pipeline/engine/measure.hpp"

namespace framepipe {
namespace {

/// A reading that takes no more memory than this is one block, and no cut is tried.
constexpr Index small_bytes = 64 << 20;
/// The cost of a job that does not fit alone. It is finite, so that the others' costs still count.
constexpr double endless_seconds = 1e9;

/// The factor on the cost of a job that reads again. The costs take the input to be cached, which an archive is not.
constexpr double second_reading = 2;

double cost_of(const Plan& plan) {
  double seconds = 0;
  for (const Pass& pass : plan.passes) seconds += pass.cost;
  return seconds;
}

/// Of the operations in a job's request, with the decoding. With no step to share, each branch fuses that with its own.
std::ptrdiff_t shared_operations(const Computation& job, const Request& request, std::size_t shared_steps) {
  for (std::size_t i = shared_steps; i-- > 0;) {
    const Operations& operations = job.chain.steps()[i].operations;
    if (operations.empty()) continue;
    return std::ranges::find(request.operations, operations.back()) - request.operations.begin() + 1;
  }
  return 0;
}

/// An observer with a window is its job's own, so no step from it on is shared.
std::size_t steps_before_window(const Chain& chain, std::size_t most) {
  const auto has_window = [](const auto& operation) {
    return dynamic_cast<const Windowed*>(operation.get()) != nullptr;
  };
  std::size_t steps = 0;
  most = std::min(most, chain.steps().size());
  while (steps < most && std::ranges::none_of(chain.steps()[steps].operations, has_window)) ++steps;
  return steps;
}

struct ForkCut {
  Plan trunk;
  std::shared_ptr<FanOut> fan;
  double cost = 0;  ///< With the jobs that are left to run alone.
};

class ForkPlanner {
 public:
  ForkPlanner(std::vector<Request> alone, const std::vector<std::ptrdiff_t>& shared) : alone_(std::move(alone)) {
    Request trunk = alone_.front();
    trunk.operations.resize(static_cast<std::size_t>(shared.front()));
    trunk.sink = {};
    trunk.portions.reset();
    const ArrayInfo array = trunk.operations.empty() ? trunk.stored : trunk.operations.back()->output();
    trunk.wanted = whole(array.shape);
    trunk.out_order = trunk.in_order;
    for (const Step& step : lower(trunk, true).steps) {
      if (!step.parts.empty()) trunk.out_order = step.out_order;
      if (step->traits().cuts_into_frames) time_ = Role::frame;
      observes_ = observes_ || step.observes;
    }
    // A compressed sink leaves less for the blocks.
    for (const Request& job : alone_) trunk.budget.blocks = std::min(trunk.budget.blocks, job.budget.blocks);
    trunk_ = std::make_shared<const Request>(std::move(trunk));
    for (std::size_t job = 0; job < alone_.size(); ++job) {
      Request& own = branches_.emplace_back(alone_[job]);
      own.operations.erase(own.operations.begin(), own.operations.begin() + shared[job]);
      own.stored = array;
      own.in_order = trunk_->out_order;
      own.missing = trunk_->meets_missing();
      own.trunk = trunk_;
      own.budget.blocks = trunk_->budget.blocks / 6;  // For its later passes, beside the shared blocks.
    }
  }

  Role time() const { return time_; }

  std::optional<ForkCut> cheapest() {
    std::optional<ForkCut> best = choice_for({});
    if (best && best->fan->branches().size() == alone_.size() && best->trunk.passes.back().bytes <= small_bytes) {
      return best;
    }
    const Shape& shape = branches_.front().stored.shape;
    for (unsigned roles = 1; roles < 8; ++roles) {
      const PerRole<bool> cut{(roles & 1U) != 0, (roles & 2U) != 0, (roles & 4U) != 0};
      if (std::ranges::any_of(all_roles, [&](Role role) { return cut[role] && shape[role] == 1; })) continue;
      std::optional<ForkCut> choice = choice_for(cut);
      if (choice && (!best || choice->cost < best->cost)) best = std::move(choice);
    }
    double apart = 0;
    for (std::size_t job = 0; best && job < alone_.size() && apart < best->cost; ++job)
      apart += second_reading * cost_alone(job);
    return best && best->cost <= apart ? best : std::nullopt;
  }

 private:
  double cost_alone(std::size_t job) {
    const auto [entry, fresh] = costs_alone_.try_emplace(job, endless_seconds);
    try {
      if (fresh) entry->second = cost_of(make_plan(alone_[job]));
    } catch (const UsageError&) {  // NOLINT(bugprone-empty-catch): the job reports this if it is left to run alone.
    }
    return entry->second;
  }

  std::optional<Branch> branch_for(std::size_t job, const PerRole<bool>& cut) {
    if (alone_[job].sink.sequential) return std::nullopt;
    std::optional<Branch> branch = plan_branch(job, branches_[job], cut);
    if (!branch) return std::nullopt;
    const Box smallest = branch->needed_by(middle_tile(branch->sweep.box, branch->sweep.block));
    const Index room = trunk_->budget.blocks;
    if (branch->plan.boundaries.front().bytes(smallest) > room / 4 || branch->held_bytes() > room / 4) {
      return std::nullopt;
    }
    const bool spills = branch->pass().to == Place::scratch;
    return spills && branch->block_seconds(branch->sweep.box) + branch->other_seconds() > cost_alone(job) ? std::nullopt
                                                                                                          : branch;
  }

  /// Into how many parts time falls: the outputs of one job, or the jobs that each take a part of it.
  Index portions(const FanOut& fan) const {
    Index outputs = 1;
    Index partial = 0;
    for (const Branch& branch : fan.branches()) {
      if (const std::optional<Portions>& own = branch.plan.request.portions) {
        // A job that is there for its tables wants next to nothing, and computes more.
        const Box made = branch.plan.passes.size() == 1 ? branch.pass().computed : branch.plan.request.wanted;
        outputs = std::max(outputs, made[own->along].size() / own->points);
      }
      if (3 * branch.needed[time_].size() < 2 * fan.cells(time_).reach.size()) ++partial;
    }
    return std::max(outputs, partial);
  }

  /// The most that the branches add up to at any time, if the blocks under way span `window` cells of it.
  Index at_once(const FanOut& fan, Index window, FunctionRef<Index(const Branch&)> amount) const {
    std::map<Index, Index> changes;
    for (const Branch& branch : fan.branches()) {
      const Range cells = fan.cells(time_).of(branch.tracks[time_]);
      changes[cells.begin] += amount(branch);
      changes[cells.end + window] -= amount(branch);
    }
    Index now = 0;
    Index most = 0;
    for (const auto& [cell, change] : changes) most = std::max(most, now += change);
    return most;
  }

  std::optional<ForkCut> choice_for(const PerRole<bool>& cut) {
    std::vector<Branch> branches;
    std::vector<std::size_t> left;
    for (std::size_t job = 0; job < alone_.size(); ++job) {
      std::optional<Branch> branch = branch_for(job, cut);
      branch ? branches.push_back(std::move(*branch)) : left.push_back(job);
    }
    if (branches.size() < 2) return std::nullopt;
    ForkCut choice{.fan = FanOut::make(std::move(branches), cut, observes_)};
    const FanOut& fan = *choice.fan;
    Request request = *trunk_;
    request.operations.push_back(choice.fan);
    request.forks = true;
    for (const Role role : all_roles) request.wanted[role] = fan.cells(role).wanted;
    const Index cells = request.wanted[time_].size();
    const Index parts = portions(fan);
    if (parts > 1 && cut[time_]) request.portions = {time_, std::max<Index>(cells / parts, 1)};

    const Index reserve = std::min(at_once(fan, cells, held_by), request.budget.blocks / 3);
    const auto goes_on = [](const Branch& branch) { return branch.plan.passes.size() > 1; };
    const bool later_passes = parts > 1 && std::ranges::any_of(fan.branches(), goes_on);
    request.budget.blocks -= reserve + (later_passes ? branches_.front().budget.blocks : 0);
    try {
      choice.trunk = make_plan(request);
    } catch (const UsageError&) {
      return std::nullopt;
    }
    const Pass& shared = choice.trunk.passes.back();
    const bool in_time_order = request.portions && (!shared.cut.sweeps() || shared.strips().size() == 1);
    const Index window = in_time_order ? shared.lanes * shared.block[time_] : cells;
    if (at_once(fan, window, held_by) > reserve) return std::nullopt;
    choice.fan->settle(choice.trunk.passes.back(), at_once(fan, window, [](const Branch&) { return Index{1}; }));

    const double crowding = cut[time_] ? 1 : std::max(1.0, static_cast<double>(parts) / few_open_portions);
    choice.cost = crowding * cost_of(choice.trunk);
    for (const Branch& branch : fan.branches()) choice.cost += branch.other_seconds();
    for (const std::size_t job : left) choice.cost += second_reading * cost_alone(job);
    return choice;
  }

  static constexpr auto held_by = [](const Branch& branch) { return branch.held_bytes(); };

  std::vector<Request> alone_;
  std::vector<Request> branches_;
  std::shared_ptr<const Request> trunk_;
  Role time_ = Role::sample;
  bool observes_ = false;
  std::map<std::size_t, double> costs_alone_;
};

}  // namespace

Fork::Fork(const Engine& engine, std::vector<const Computation*> jobs, std::size_t shared_steps)
    : engine_(engine), jobs_(std::move(jobs)) {
  if (jobs_.size() < 2 || jobs_.front()->source.access().sequential) return;
  for (const Computation* job : jobs_) shared_steps = steps_before_window(job->chain, shared_steps);
  std::vector<Request> requests;
  std::vector<std::ptrdiff_t> shared;
  for (const Computation* job : jobs_) {
    shared.push_back(shared_operations(*job, requests.emplace_back(engine.request_of(*job)), shared_steps));
  }
  ForkPlanner planner(std::move(requests), shared);
  std::optional<ForkCut> choice = planner.cheapest();
  if (!choice) return;
  try {
    check_scratch_room(choice->trunk, jobs_.front()->scratch_folder);
    for (const Branch& branch : choice->fan->branches())
      check_scratch_room(branch.plan, jobs_[branch.job]->scratch_folder);
  } catch (const RunError&) {
    return;  // Each job alone may still fit, or else says why not.
  }
  for (const Branch& branch : choice->fan->branches()) members_.push_back(branch.job);
  trunk_ = std::make_shared<const Plan>(std::move(choice->trunk));
  fan_ = std::move(choice->fan);
  time_ = planner.time();
}

std::string Fork::describe(const std::vector<std::string>& names) const {
  std::string text = framepipe::describe(*trunk_);
  std::set<std::string> said;
  for (const Branch& branch : fan_->branches()) {
    const std::string own = fmt::format("branch to {}:\n{}", names[branch.job], describe_passes(branch.plan));
    if (said.insert(own).second) text += own;
  }
  return text;
}

}  // namespace framepipe
