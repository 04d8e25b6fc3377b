#include "pipeline/engine/cut_rules.hpp"

#include <algorithm>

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
  const auto input = [&](Index block) { return input_of(trace(steps, blocks[block], pass.cut), blocks[block]); };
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

}  // namespace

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
