#include "pipeline/engine/division.hpp"

#include <algorithm>

#include "pipeline/engine/cost.hpp"

namespace framepipe {
namespace {

/// With so many of the shared operations `repeated` in each branch.
Division divided(std::span<const Request> jobs, std::span<const std::ptrdiff_t> shared, std::ptrdiff_t repeated) {
  Division division;
  Request trunk = jobs.front();
  trunk.operations.resize(static_cast<std::size_t>(shared.front() - repeated));
  trunk.sink = {};
  trunk.portions.reset();
  const ArrayInfo array = trunk.operations.empty() ? trunk.stored : trunk.operations.back()->output();
  trunk.wanted = whole(array.shape);
  trunk.out_order = trunk.in_order;
  for (const Step& step : lower(trunk, true).steps) {
    if (!step.parts.empty()) trunk.out_order = step.out_order;
    if (step->traits().cuts_into_frames) division.time = Role::frame;
    division.observes = division.observes || step.observes;
  }
  // A compressed sink leaves less for the blocks.
  for (const Request& job : jobs) trunk.budget.blocks = std::min(trunk.budget.blocks, job.budget.blocks);
  division.trunk = std::make_shared<const Request>(std::move(trunk));
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    Request& own = division.branches.emplace_back(jobs[job]);
    own.operations.erase(own.operations.begin(), own.operations.begin() + shared[job] - repeated);
    own.stored = array;
    own.in_order = division.trunk->out_order;
    own.missing = division.trunk->meets_missing();
    own.trunk = division.trunk;
    own.budget.blocks = division.trunk->budget.blocks / 6;  // For its later passes, beside the shared blocks.
  }
  return division;
}

/// The steps' time on what is needed of them, as if nothing were cut.
double uncut_seconds(const Plan& plan) {
  double seconds = 0;
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    const Step& step = plan.steps[i];
    seconds += compute_seconds(*step.operation, plan.boundaries[i].needed, step.in_order, plan.request.backend);
  }
  return seconds;
}

double uncut_seconds(const Division& division) {
  Request trunk = *division.trunk;
  double seconds = 0;
  for (const Request& branch : division.branches) {
    const Plan plan = lower(branch, true);
    const Box& needed = plan.boundaries.front().needed;
    trunk.wanted = &branch == &division.branches.front() ? needed : hull(trunk.wanted, needed);
    seconds += uncut_seconds(plan);
  }
  return seconds + uncut_seconds(lower(trunk, true));
}

}  // namespace

std::vector<Division> divisions_of(std::span<const Request> jobs, std::span<const std::ptrdiff_t> shared) {
  std::vector<Division> divisions{divided(jobs, shared, 0)};
  const std::ptrdiff_t most = std::ranges::min(shared);
  double least = most > 0 ? uncut_seconds(divisions.front()) : 0;
  for (std::ptrdiff_t repeated = 1; repeated <= most; ++repeated) {
    // A table covers the whole array, and is made once.
    if (jobs.front().operations[static_cast<std::size_t>(shared.front() - repeated)]->make_observer()) break;
    Division division = divided(jobs, shared, repeated);
    const double seconds = uncut_seconds(division);
    if (seconds >= least) continue;
    least = seconds;
    divisions.resize(2);
    divisions.back() = std::move(division);
  }
  return divisions;
}

}  // namespace framepipe
