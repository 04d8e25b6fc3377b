#include "pipeline/engine/cut_rules.hpp"

#include <algorithm>
#include <utility>

#include "pipeline/engine/cost.hpp"

namespace framepipe {
namespace {

/// Whether equal ranges of the step's output may need very different amounts of input.
bool varies_along(const Step& step, Role role) {
  return step->traits().mixes_roles && step->need(role) == Need::margin && step->input().shape[role] > 1;
}

bool reads_in_order(const Plan& plan, const Pass& pass, const Tiling& blocks) {
  const Steps steps = plan.steps_of(pass);
  const Boundary& in = plan.boundaries[pass.first];
  const bool irregular =
      std::any_of(steps.begin(), steps.end(), [](const Step& step) { return step->traits().mixes_roles; });
  if (irregular && blocks.size() > 1) return false;
  const View array = dense_view(nullptr, in.array.type, whole(in.array.shape), in.order);
  const auto input = [&](Index block) {
    return input_of(pass.slots_of(steps, {steps.size()}, blocks[block]), blocks[block]);
  };
  const auto offset = [&](const Box& box) {
    return box.frame.begin * array.stride.frame + box.vector.begin * array.stride.vector +
           box.sample.begin * array.stride.sample;
  };
  // Reading jumps, if at all, where a block follows the first, or starts a new row or plane of blocks.
  std::vector<Index> later{0, 1, blocks.size() / 2, blocks.size() - 1};
  Index period = 1;
  for (auto role = pass.block_order.rbegin(); role != pass.block_order.rend(); ++role) {
    later.push_back(period *= ceil_div(pass.computed[*role].size(), pass.block[*role]));
  }
  return std::all_of(later.begin(), later.end(), [&](Index block) {
    if (block >= blocks.size()) return true;
    const Box box = input(block);
    if (block == 0) return is_run(in, box);
    const Box before = input(block - 1);
    const Index back = offset(before) + count(before) - offset(box);
    return is_run(in, box) && back * array.type.bytes() <= plan.request.budget.source_cache / 2;
  });
}

bool only_points(Steps steps, Role role) {
  return std::ranges::all_of(steps, [&](const Step& step) { return step->need(role) == Need::point; });
}

std::optional<Viewing> viewing_for(Steps steps, std::size_t observer, const Pass& pass, const Sweep& sweep) {
  PerRole<bool> is_cut;
  for (const Role role : all_roles) {
    const bool in_strips = !pass.cut.swept[role] && pass.block[role] < pass.computed[role].size();
    if (in_strips && !only_points(steps.subspan(sweep.steps), role)) return std::nullopt;
    is_cut[role] = in_strips || sweep.block[role] < sweep.box[role].size();
  }
  const Steps between = steps.first(sweep.steps).subspan(observer);
  const auto needed_by = [&](const Box& block) {
    return trace(between, Pass::wanted_by(steps, sweep, block), pass.cut)[0].in;
  };
  const Box by_all = needed_by(sweep.box);
  const Box by_one = needed_by(middle_tile(sweep.box, sweep.block));
  const bool follows_state =
      std::ranges::any_of(steps.first(observer), [&](const Step& step) { return pass.cut.has_state(*step.operation); });
  Viewing viewing{observer, sweep.steps, sweep.box, hull(steps[observer].observed, by_all)};
  for (const Role role : all_roles) {
    const Range observed = viewing.shown[role];
    const Index unneeded = observed.size() - by_all[role].size();
    const std::optional<Role> along = role_after(between, role, pass.cut);
    const bool moves = along && std::exchange(is_cut[*along], false);
    if (moves) viewing.follows[role] = along;
    // Blocks take in what none of them needs, but by no more than their own size.
    if (moves && unneeded > by_one[role].size() + observed.size() / sweep.box[*along].size()) return std::nullopt;
    // States are numbered by the lines of a block, so it must not take in others.
    const bool widens = moves ? !only_points(between, role) : unneeded > 0;
    if (follows_state && !pass.cut.swept[role] && widens) return std::nullopt;
  }
  return is_cut == PerRole<bool>{} ? std::optional(viewing) : std::nullopt;
}

}  // namespace

Box covered_for_observers(Steps steps, const Boundary& out) {
  Box box = out.needed;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (!steps[i].observes) continue;
    if (steps[i].observed == whole(steps[i]->input().shape)) return whole(out.array.shape);
    for (const Role role : all_roles) {
      if (only_points(steps.subspan(i), role)) box[role] = hull(box[role], steps[i].observed[role]);
    }
  }
  return box;
}

bool share_out_viewings(Steps steps, Pass& pass, const std::vector<Sweep>& sweeps) {
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (!steps[i].observes) continue;
    const Sweep& first = *std::ranges::find_if(sweeps, [&](const Sweep& sweep) { return sweep.steps > i; });
    const std::optional<Viewing> viewing = viewing_for(steps, i, pass, first);
    if (!viewing) return false;
    pass.viewings.push_back(*viewing);
  }
  return true;
}

bool choose_sweeps(Steps steps, Cut& cut) {
  for (const Step& step : steps) {
    for (const Role role : all_roles) cut.swept[role] |= cut.halvings[role] > 0 && keeps_state(step->need(role));
  }
  bool forward = false;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (!cut.has_state(*steps[i].operation)) continue;
    const Steps later = steps.subspan(i + 1);
    if (std::any_of(later.begin(), later.end(), [](const Step& step) { return step->traits().mixes_roles; }))
      return false;
    for (const Role role : all_roles) {
      const Need need = steps[i]->need(role);
      if (!cut.swept[role]) continue;
      // Blocks that share a state cannot be halved when one turns out far larger than the typical one.
      const auto uneven = [&](const Step& step) { return varies_along(step, role) || varies_along(step, Role::frame); };
      if (std::any_of(steps.begin(), later.begin(), uneven)) return false;
      if (!keeps_state(need)) return false;
      if (need != Need::carry && need != Need::carry_backward) continue;
      // A carried state is that of the block's end, so the next block must start exactly there.
      const auto follows = [&](const Step& step) {
        return step->need(role) == Need::point || step->need(role) == need;
      };
      if (!std::all_of(later.begin(), later.end(), follows)) return false;
      (need == Need::carry ? forward : cut.backward) = true;
    }
  }
  return !(forward && cut.backward);
}

bool suits_pipes(const Plan& plan, const Pass& pass, const std::vector<Sweep>& sweeps) {
  const Request& request = plan.request;
  const Tiling blocks(pass.computed, pass.block, pass.block_order);
  const bool reads_pipe = pass.from == Place::outside && request.source.sequential;
  const bool writes_pipe = pass.to == Place::outside && request.sink.sequential;
  if (!reads_pipe && !writes_pipe) return true;
  if (pass.cut.backward && blocks.size() > 1) return false;
  bool faster = false;  // Strips must not interleave.
  for (const Role role : pass.block_order) {
    if (faster && !pass.cut.swept[role] && pass.block[role] < pass.computed[role].size()) return false;
    faster = faster || pass.cut.swept[role];
  }
  if (writes_pipe && !is_run({{shape_of(pass.computed), {}}, plan.boundaries[pass.last].order, {}}, blocks[0]))
    return false;
  return !reads_pipe || (sweeps.size() == 1 && reads_in_order(plan, pass, blocks));
}

}  // namespace framepipe
