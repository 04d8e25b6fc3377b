#include "pipeline/engine/measure.hpp"

#include <algorithm>

#include "pipeline/engine/cost.hpp"
#include "pipeline/engine/fan_out.hpp"

namespace framepipe {
namespace {

constexpr double opening_seconds = 2e-3;

/// Of how many portions a box of the plan's input holds the samples.
double portions_read(const Plan& plan, const Box& input) {
  const std::optional<Portions>& portions = plan.request.portions;
  if (!portions) return 0;
  const Index all = plan.boundaries.back().array.shape[portions->along] / portions->points;
  return static_cast<double>(all) * static_cast<double>(input.sample.size()) /
         static_cast<double>(plan.request.stored.shape.sample);
}

double fraction(const Box& all, const Box& part) {
  return static_cast<double>(count(all)) / static_cast<double>(count(part));
}

/// How many of the sink's portions a lane keeps unfinished.
double open_portions(const Plan& plan, const Pass& pass) {
  const std::optional<Portions>& portions = plan.request.portions;
  if (!portions || pass.to != Place::outside) return 1;
  const Role role = portions->along;
  const bool revisits = pass.cut.swept[role] && pass.strips().size() > 1;
  const Index points = revisits ? pass.computed[role].size() : pass.block[role];
  return std::max(1.0, static_cast<double>(points) / static_cast<double>(portions->points));
}

}  // namespace

Index state_bytes(Steps steps, const Pass& pass, const Box& strip) {
  if (!pass.cut.sweeps()) return 0;
  const std::vector<Slot> slots = trace(steps, strip, {});
  Index bytes = 0;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const Operation& operation = *steps[i].operation;
    if (pass.cut.has_state(operation)) bytes += state_count(operation, slots[i].in) * operation.traits().state_bytes;
  }
  return bytes;
}

double crowding(const Plan& plan, const Pass& pass) {
  return std::max(1.0, open_portions(plan, pass) / few_open_portions);
}

Index useful_lanes(const Plan& plan, const Pass& pass) {
  if (!plan.request.portions || pass.to != Place::outside) return 2;
  const auto uncrowded = static_cast<Index>(2 * few_open_portions / open_portions(plan, pass));
  return std::max<Index>(2, std::min(uncrowded, pass.blocks / pass.sweeps / 2));
}

void measure(const Plan& plan, Pass& pass, const std::vector<Sweep>& sweeps) {
  const Steps steps = plan.steps_of(pass);
  const Boundary& in = plan.boundaries[pass.first];
  const Boundary& out = plan.boundaries[pass.last];
  const Request& request = plan.request;
  pass.cost = 0;
  pass.bytes = 0;
  pass.sweeps = 0;
  for (const Sweep& sweep : sweeps) {
    const Box block = middle_tile(sweep.box, sweep.block);
    const Box wanted = Pass::wanted_by(steps, sweep, block);
    const Steps running = steps.first(sweep.steps);
    const std::vector<Slot> slots = pass.slots_of(steps, sweep, block);
    const Box input = input_of(slots, wanted);
    if (count(input) > count(pass.read)) pass.read = shape_of(input);

    Index bytes = plan.footprint(pass, input).of(running, slots);
    double seconds = transfer_seconds(in, input, pass.from, request.source, request.budget.source_cache);
    if (pass.from == Place::outside) seconds += opening_seconds * portions_read(plan, input);
    for (std::size_t i = 0; i < slots.size(); ++i) {
      seconds += compute_seconds(*steps[i].operation, slots[i].in, steps[i].in_order, request.backend);
    }
    int rounds = 1;
    if (sweep.steps < steps.size()) {
      const Step& gathering = steps[sweep.steps];
      rounds = gathering->gatherer()->rounds();
      const Box own_out = trace({&gathering, 1}, block, pass.cut)[0].out;
      bytes += step_scratch_bytes(gathering, {wanted, own_out}, request.backend, request.meets_missing());
      seconds += compute_seconds(*gathering.operation, wanted, gathering.in_order, request.backend);
    } else if (plan.forks(pass)) {
      seconds += dynamic_cast<const FanOut&>(*steps.back().operation).seconds(shape_of(block));
    } else {
      seconds += transfer_seconds(out, block, pass.to, {}, 0);
    }
    const Index blocks = rounds * pass.strips().size() * Tiling(sweep.box, sweep.block, all_roles).size();
    const double in_full_blocks = rounds * fraction(pass.computed, sweeps.back().box) * fraction(sweep.box, block);
    pass.cost += in_full_blocks * seconds + static_cast<double>(blocks) * block_seconds;
    pass.bytes = std::max(pass.bytes, bytes);
    pass.blocks += blocks;
    pass.sweeps += rounds;
  }
  pass.cost *= crowding(plan, pass);
  // The CPU's threads also hold their tiles.
  if (request.backend == Backend::cpu && !steps.empty()) pass.bytes += pass.bytes / 2;
  pass.bytes += state_bytes(steps, pass, sweeps.back().box);
}

}  // namespace framepipe
