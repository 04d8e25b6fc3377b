#include "pipeline/engine/plan.hpp"

#include <algorithm>

#include "kernels/copy/copy.hpp"
#include "kernels/fusion/fusion.hpp"

namespace framepipe {
namespace {

Box shown_by(const Viewing& viewing, const Box& block) {
  __extension__ using Wide = __int128;
  const Box& observed = viewing.shown;
  Box shown = observed;
  for (const Role role : all_roles) {
    const std::optional<Role> along = viewing.follows[role];
    if (!along) continue;
    const Range all = viewing.blocks[*along];
    const auto edge = [&](Index point) {
      return observed[role].begin + static_cast<Index>(Wide{point - all.begin} * observed[role].size() / all.size());
    };
    shown[role] = {edge(block[*along].begin), edge(block[*along].end)};
  }
  return shown;
}

}  // namespace

Tiling Pass::strips() const {
  Shape strip = shape_of(computed);
  for (const Role role : all_roles) {
    if (cut.sweeps() && !cut.swept[role]) strip[role] = block[role];
  }
  return {computed, strip, block_order};
}

std::vector<Sweep> Pass::sweeps_of(Steps steps, const Box& strip) const {
  std::vector<Sweep> result;
  if (cut.sweeps()) {
    const std::vector<Slot> whole_lines = trace(steps, strip, {});
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (!cut.gathers(*steps[i].operation)) continue;
      Sweep sweep{i, whole_lines[i].in, shape_of(whole_lines[i].in)};
      const Shape lengths = cut.block(steps.first(i), steps[i]->input().shape);
      for (const Role role : all_roles) sweep.block[role] = cut.swept[role] ? lengths[role] : sweep.block[role];
      result.push_back(sweep);
    }
  }
  result.push_back({steps.size(), strip, block});
  return result;
}

Box Pass::wanted_by(Steps steps, const Sweep& sweep, const Box& block) {
  return sweep.steps < steps.size() ? steps[sweep.steps]->gatherer()->gather_box(block) : block;
}

std::vector<Slot> Pass::slots_of(Steps steps, const Sweep& sweep, const Box& box) const {
  std::vector<Slot> slots(sweep.steps);
  Box wanted = wanted_by(steps, sweep, box);
  for (std::size_t i = sweep.steps; i-- > 0; wanted = slots[i].in) {
    slots[i] = slot_for(steps[i], wanted, cut);
    for (const Viewing& viewing : viewings) {
      if (viewing.step != i || viewing.sweep != sweep.steps) continue;
      const Box shown = shown_by(viewing, box);
      if (count(shown) > 0) slots[i] = {hull(wanted, shown), hull(wanted, shown), shown};
    }
  }
  return slots;
}

Footprint Plan::footprint(const Pass& pass, const Box& input) const {
  return {request.backend, request.meets_missing(),
          pass.from == Place::memory ? 0 : boundaries[pass.first].bytes(input)};
}

Plan lower(const Request& request, bool keep_cuts) {
  Plan plan{request, {}, {{request.stored, request.in_order, {}}}, {}};
  const auto append = [&](const std::shared_ptr<const Operation>& operation, const Order& order,
                          const Operations& parts) {
    const Order out_order = operation->output_order(request.backend, order);
    plan.steps.push_back(step_of(operation, order, out_order, parts));
    plan.boundaries.push_back({operation->output(), out_order, {}});
  };
  const auto arrange = [&](const Order& order) {
    const Boundary last = plan.boundaries.back();
    if (!same_storage(last.order, order, last.array.shape)) append(reorder(last.array, order), last.order, {});
  };
  const auto add = [&](const Fused& step) {
    const Order order = step.operation->input_order(request.backend, plan.boundaries.back().order);
    arrange(order);
    append(step.operation, order, step.parts);
    plan.rules.insert(step.rules.begin(), step.rules.end());
  };
  if (request.fusion) {
    for (const Fused& step : fused(request.operations, request.backend, request.meets_missing(), keep_cuts)) add(step);
  } else {
    for (const auto& operation : request.operations) add({operation, {operation}});
  }
  arrange(request.out_order);
  plan.boundaries.back().order = request.out_order;

  plan.boundaries.back().needed = request.wanted;
  const std::vector<Slot> slots = trace(plan.steps, request.wanted, {.whole_observers = true});
  for (std::size_t i = 0; i < slots.size(); ++i) plan.boundaries[i].needed = slots[i].in;
  if (request.source.sequential && !slots.empty()) {
    // A pipe is read in unbroken runs, so a first pass that only stores it must keep the faster roles whole.
    Box& needed = plan.boundaries[0].needed;
    bool broken = false;
    for (const Role role : request.in_order) {
      if (broken) needed[role] = {0, request.stored.shape[role]};
      broken = broken || needed[role].size() > 1;
    }
  }
  return plan;
}

bool Request::meets_missing() const {
  const auto makes_some = [](const auto& operation) { return operation->traits().missing == Missing::made; };
  return missing || std::ranges::any_of(operations, makes_some);
}

Request request_for(const Chain& chain, const Signal& stored, const Decoding& decoding, const Encoding& encoding) {
  Request request;
  request.stored = {stored.shape(), stored.type};
  request.in_order = stored.order();
  request.out_order = chain.signal().order();
  request.wanted = whole(chain.signal().shape());
  request.missing =
      !is_integer(stored.type.scalar) || decoding.marks(stored.type.scalar).any() || !decoding.lengths.empty();
  request.operations.push_back(decode(request.stored, decoding, chain.input().type.scalar));
  for (const ChainStep& step : chain.steps()) {
    request.operations.insert(request.operations.end(), step.operations.begin(), step.operations.end());
  }
  request.operations.push_back(encode(chain.array(), encoding));
  std::erase(request.operations, nullptr);
  return request;
}

Box dependency(const Chain& chain, const Box& output) {
  Box box = output;
  for (auto step = chain.steps().rbegin(); step != chain.steps().rend(); ++step) {
    for (auto operation = step->operations.rbegin(); operation != step->operations.rend(); ++operation) {
      const Step alone = step_of(*operation, all_roles, all_roles);
      const Box out = box;
      box = slot_for(alone, out, {.whole_observers = true}).in;
      for (const Role role : all_roles) {
        if (alone->need(role) == Need::carry) box[role].end = out[role].end;
      }
    }
  }
  return box;
}

}  // namespace framepipe
