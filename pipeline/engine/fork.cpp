// Chooses the roles along which the shared blocks may be cut, and the jobs that follow them.
#include "pipeline/engine/fork.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "kernels/runtime/windowed.hpp"
#include "pipeline/engine/division.hpp"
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
  Role time = Role::sample;
  double cost = 0;  ///< With the jobs that are left to run alone.
};

void keep_cheaper(std::optional<ForkCut> choice, std::optional<ForkCut>& best) {
  if (choice && (!best || choice->cost < best->cost)) best = std::move(choice);
}

class ForkPlanner {
 public:
  explicit ForkPlanner(std::vector<Request> alone) : alone_(std::move(alone)) {}

  std::optional<ForkCut> cheapest(std::span<const std::ptrdiff_t> shared) {
    std::optional<ForkCut> best;
    for (Division& division : divisions_of(alone_, shared)) {
      division_ = std::move(division);
      keep_cheaper(cheapest_cut(), best);
    }
    if (!best || is_small(*best)) return best;
    double apart = 0;
    for (std::size_t job = 0; job < alone_.size() && apart < best->cost; ++job)
      apart += second_reading * cost_alone(job);
    return best->cost <= apart ? best : std::nullopt;
  }

 private:
  Role time() const { return division_.time; }

  bool is_small(const ForkCut& choice) const {
    const Pass& shared = choice.trunk.passes.back();
    return choice.fan->branches().size() == alone_.size() && shared.blocks == 1 && shared.bytes <= small_bytes;
  }

  std::optional<ForkCut> cheapest_cut() {
    std::optional<ForkCut> best = choice_for({});
    if (best && is_small(*best)) return best;
    const Shape& shape = division_.branches.front().stored.shape;
    for (unsigned roles = 1; roles < 8; ++roles) {
      const PerRole<bool> cut{(roles & 1U) != 0, (roles & 2U) != 0, (roles & 4U) != 0};
      if (std::ranges::any_of(all_roles, [&](Role role) { return cut[role] && shape[role] == 1; })) continue;
      keep_cheaper(choice_for(cut), best);
    }
    return best;
  }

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
    std::optional<Branch> branch = plan_branch(job, division_.branches[job], cut);
    if (!branch) return std::nullopt;
    const Box smallest = branch->needed_by(middle_tile(branch->sweep.box, branch->sweep.block));
    const Index room = division_.trunk->budget.blocks;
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
      if (3 * branch.needed[time()].size() < 2 * fan.cells(time()).reach.size()) ++partial;
    }
    return std::max(outputs, partial);
  }

  /// The most that the branches add up to at any time, if the blocks under way span `window` cells of it.
  Index at_once(const FanOut& fan, Index window, FunctionRef<Index(const Branch&)> amount) const {
    std::map<Index, Index> changes;
    for (const Branch& branch : fan.branches()) {
      const Range cells = fan.cells(time()).of(branch.tracks[time()]);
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
    ForkCut choice{.fan = FanOut::make(std::move(branches), cut, division_.observes), .time = time()};
    const FanOut& fan = *choice.fan;
    Request request = *division_.trunk;
    request.operations.push_back(choice.fan);
    request.forks = true;
    for (const Role role : all_roles) request.wanted[role] = fan.cells(role).wanted;
    const Index cells = request.wanted[time()].size();
    const Index parts = portions(fan);
    if (parts > 1 && cut[time()]) request.portions = {time(), std::max<Index>(cells / parts, 1)};

    const Index reserve = std::min(at_once(fan, cells, held_by), request.budget.blocks / 3);
    const auto goes_on = [](const Branch& branch) { return branch.plan.passes.size() > 1; };
    const bool later_passes = parts > 1 && std::ranges::any_of(fan.branches(), goes_on);
    request.budget.blocks -= reserve + (later_passes ? division_.branches.front().budget.blocks : 0);
    try {
      choice.trunk = make_plan(request);
    } catch (const UsageError&) {
      return std::nullopt;
    }
    const Pass& shared = choice.trunk.passes.back();
    const bool in_time_order = request.portions && (!shared.cut.sweeps() || shared.strips().size() == 1);
    const Index window = in_time_order ? shared.lanes * shared.block[time()] : cells;
    if (at_once(fan, window, held_by) > reserve) return std::nullopt;
    choice.fan->settle(choice.trunk.passes.back(), at_once(fan, window, [](const Branch&) { return Index{1}; }));

    const double crowding = cut[time()] ? 1 : std::max(1.0, static_cast<double>(parts) / few_open_portions);
    choice.cost = crowding * cost_of(choice.trunk);
    for (const Branch& branch : fan.branches()) choice.cost += branch.other_seconds();
    for (const std::size_t job : left) choice.cost += second_reading * cost_alone(job);
    return choice;
  }

  static constexpr auto held_by = [](const Branch& branch) { return branch.held_bytes(); };

  std::vector<Request> alone_;
  Division division_;  ///< The one that is being tried.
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
  std::optional<ForkCut> choice = ForkPlanner(std::move(requests)).cheapest(shared);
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
  time_ = choice->time;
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
