#include "pipeline/engine/trace.hpp"

#include <algorithm>
#include <bit>

#include "kernels/runtime/windowed.hpp"

namespace framepipe {
namespace {

constexpr Index free_scratch_bytes = 64 << 10;

/// Of a step's input. A fused step runs as its parts, each with an output of its own, on as few lines as it can.
Index copies_around_gaps(const Step& step, const Box& in) {
  if (step->traits().missing != Missing::unfused) return step->traits().bridging ? 1 : 0;
  Index lines = 1;
  for (const Role role : all_roles) lines = std::max(lines, step->need(role) == Need::point ? in[role].size() : 1);
  return ceil_div(std::ssize(step.parts) + 1, lines);
}

/// The size of the groups of frames that a step makes from each other alone, or 1.
Index frames_made_together(const Step& step) {
  if (step->need(Role::frame) != Need::margin || step->traits().mixes_roles) return 1;
  const Shape& shape = step->output().shape;
  const auto needed = [&](Index frame) {
    return step->input_box(with_range(whole(shape), Role::frame, {frame, frame + 1})).frame;
  };
  const Index groups = step->input().shape.frame / std::max<Index>(needed(0).size(), 1);
  const Index size = shape.frame / std::max<Index>(groups, 1);
  return groups > 1 && size > 1 && needed(size - 1) == needed(0) && needed(size).begin == needed(0).end ? size : 1;
}

}  // namespace

Step step_of(const std::shared_ptr<const Operation>& operation, const Order& in_order, const Order& out_order,
             Operations parts) {
  const bool observes = operation->make_observer() != nullptr;
  const auto* windowed = dynamic_cast<const Windowed*>(operation.get());
  const Box observed = windowed != nullptr ? windowed->window() : whole(operation->input().shape);
  return {operation, in_order, out_order, observes, std::move(parts), observed};
}

Slot slot_for(const Step& step, const Box& wanted, const Cut& cut) {
  if (count(wanted) == 0) return {};
  const Box all_in = whole(step->input().shape);
  const Box all_out = whole(step->output().shape);
  if (step.observes && cut.whole_observers) {
    const Box all = hull(wanted, step.observed);
    return {all, all, step.observed};
  }
  Slot slot{{}, wanted};
  PerRole<Need> needs;
  for (const Role role : all_roles) {
    needs[role] = step->need(role);
    if (keeps_state(needs[role]) && !cut.swept[role]) needs[role] = Need::whole;
    if (needs[role] == Need::whole || needs[role] == Need::reduction) slot.out[role] = all_out[role];
  }
  const Box with_margins = step->input_box(slot.out);
  for (const Role role : all_roles) {
    switch (needs[role]) {
      case Need::margin: slot.in[role] = with_margins[role]; break;
      case Need::whole: slot.in[role] = all_in[role]; break;
      case Need::reduction: break;
      default: slot.in[role] = slot.out[role];
    }
  }
  return slot;
}

bool Cut::has_state(const Operation& operation) const {
  return std::any_of(all_roles.begin(), all_roles.end(),
                     [&](Role role) { return swept[role] && keeps_state(operation.need(role)); });
}

bool Cut::gathers(const Operation& operation) const {
  return std::any_of(all_roles.begin(), all_roles.end(), [&](Role role) {
    return swept[role] && (operation.need(role) == Need::statistic || operation.need(role) == Need::reduction);
  });
}

Shape Cut::block(Steps steps, const Shape& shape) const {
  Shape result = shape;
  for (const Role role : all_roles) {
    const auto reduces = [role](const Step& step) { return step->need(role) == Need::reduction; };
    if (std::any_of(steps.begin(), steps.end(), reduces)) continue;
    const auto power = static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(shape[role])));
    result[role] = std::clamp<Index>(power >> halvings[role], 1, shape[role]);
  }
  // A group that two blocks shared would be computed twice.
  for (const Step& step : steps) {
    if (step->output().shape.frame != shape.frame) continue;
    result.frame = std::min(round_up(result.frame, frames_made_together(step)), shape.frame);
  }
  return result;
}

std::vector<Slot> trace(Steps steps, const Box& wanted, const Cut& cut) {
  std::vector<Slot> slots(steps.size());
  for (std::size_t i = steps.size(); i-- > 0;) {
    slots[i] = slot_for(steps[i], i + 1 < steps.size() ? slots[i + 1].in : wanted, cut);
  }
  return slots;
}

std::optional<Role> role_after(Steps steps, Role role, const Cut& cut) {
  for (const Step& step : steps) {
    const Need need = step->need(role);
    if (need == Need::whole || need == Need::reduction || (keeps_state(need) && !cut.swept[role])) return std::nullopt;
    if (need != Need::margin || !step->traits().mixes_roles) continue;
    const Role becomes_frame = step->input().shape.frame == 1 ? Role::sample : Role::frame;
    if (!step->traits().cuts_into_frames || role != becomes_frame) return std::nullopt;
    role = Role::frame;
  }
  return role;
}

Box middle_tile(const Box& box, const Shape& tile) {
  Box middle;
  for (const Role role : all_roles) {
    const Index begin = box[role].begin + (ceil_div(box[role].size(), tile[role]) - 1) / 2 * tile[role];
    middle[role] = {begin, std::min(begin + tile[role], box[role].end)};
  }
  return middle;
}

Index pitched_bytes(Type type, const Box& box, const Order& order) {
  return round_up(span_bytes(pitched_view(nullptr, type, box, order)), 256);
}

Index step_scratch_bytes(const Step& step, const Slot& slot, Backend backend, bool missing) {
  if (count(slot.in) == 0) return free_scratch_bytes;
  const Index copies = missing ? copies_around_gaps(step, slot.in) : 0;
  return free_scratch_bytes + step->scratch_bytes(backend, shape_of(slot.in), shape_of(slot.out)) +
         copies * pitched_bytes(step->input().type, slot.in, step.in_order);
}

Index Footprint::of(Steps steps, const std::vector<Slot>& slots) const {
  PingPong buffers;
  buffers.add(input_bytes);
  Index scratch = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    scratch = std::max(scratch, step_scratch_bytes(steps[i], slots[i], backend, missing));
    if (steps[i].observes || (i + 1 == steps.size() && !keeps_output)) continue;
    buffers.add(pitched_bytes(steps[i]->output().type, slots[i].out, steps[i].out_order));
  }
  return buffers.total() + scratch;
}

}  // namespace framepipe
