#include "pipeline/engine/call.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "kernels/copy/copy.hpp"
#include "kernels/groups/groups.hpp"
#include "pipeline/engine/lookout.hpp"
#include "pipeline/engine/range_watch.hpp"

namespace framepipe {
namespace {

/// The same values under the step's name for their order. Roles of length 1 get the strides that a buffer of the
/// view's own shape would have, so that kernels can tell rows from columns.
View in_order(View view, const Order& order) {
  view.order = order;
  Index next = 1;
  for (auto role = order.rbegin(); role != order.rend(); ++role) {
    if (view.size(*role) == 1) {
      view.stride[*role] = next;
    } else {
      next = round_up(view.stride[*role] * view.size(*role), 16);
    }
  }
  return view;
}

/// False for a single column of a wider array, which has no adjacent values at all.
bool has_rows(const View& view) {
  return count(view.box) == 0 || view.stride[fastest_role(view.order, view.shape())] == 1;
}

View readable(Context& context, const View& block, const Order& order) {
  const View view = in_order(block, order);
  if (has_rows(view)) return view;
  const View packed = scratch_view(context, view.type, view.box, order);
  copy_view(context, view, packed);
  return packed;
}

/// The vectors of the output that missing values in those of the input can reach.
Suspects suspects_after(const Step& step, const Suspects& before, const Box& out) {
  if (!before.any() || step->traits().missing == Missing::removed) return {};
  const Need need = step->need(Role::vector);
  const std::optional<Bridging>& bridging = step->traits().bridging;
  const bool in_place = need == Need::point || need == Need::statistic ||
                        (bridging && bridging->restores && bridging->delays.empty() &&
                         step->input().shape.vector == step->output().shape.vector);
  return in_place ? before.within(out.vector) : Suspects(out.vector);
}

/// Nothing if the step does not bridge, or has no suspects.
std::unique_ptr<Bridge> survey(Context& context, const Step& step, const Block& in, const Site& site) {
  const std::optional<Bridging>& bridging = step->traits().bridging;
  if (!bridging || !in.suspects.any() || count(in.view.box) == 0) return nullptr;
  auto bridge =
      std::make_unique<Bridge>(context, *bridging, in.view, in.suspects, step->input().shape[bridging->along]);
  if (!bridge->any_missing()) return bridge;
  for (const auto& part : step.parts) {
    if (const std::optional<Bridging>& own = part->traits().bridging; own && own->warns)
      site.tally.bridged(part->name());
  }
  return bridge;
}

void give_input(Context& context, const Step& step, const Block& in, Bridge* bridge, const Site& site, Call& call) {
  call.in = in.view;
  call.missing = bridge != nullptr ? bridge->any_missing() : in.suspects.any();
  if (bridge == nullptr || !call.missing) return;
  bridge->look_beyond([&](const std::vector<Position>& starts, bool forward) {
    return site.lookout.find(context, site, *step.operation, starts, forward);
  });
  call.raw = in.view;
  call.in = bridge->bridged();
}

void run_kernel(Context& context, const Step& step, const Call& call, const Site& site) {
  const auto* own = dynamic_cast<const SelfBridging*>(step.operation.get());
  if (own == nullptr) return step->run(context, call);
  if (own->run_bridged(context, call)) site.tally.bridged(step->name());
}

/// The plan has room for one copy of the input, not for one per part. So they run on a few lines at a time.
void run_unfused(Context& context, const Step& step, const Block& in, const View& out, const Site& site) {
  std::vector<Step> parts;
  for (const auto& part : step.parts) parts.push_back({part, step.in_order, step.in_order, false, {part}});
  Shape piece = out.shape();
  const auto* const role = std::find_if(out.order.begin(), out.order.end(), [&](Role candidate) {
    return step->need(candidate) == Need::point && piece[candidate] > 1;
  });
  if (role != out.order.end()) piece[*role] = ceil_div(piece[*role], std::ssize(parts) + 1);
  const Tiling pieces(out.box, piece, out.order);
  for (Index i = 0; i < pieces.size(); ++i) {
    const ScratchScope scope(context);
    copy_view(context, run_parts(context, parts, in, pieces[i], site).view, out.slice(pieces[i]));
  }
}

/// Only the suspect vectors leave the fused kernel.
void run_around_suspects(Context& context, const Step& step, const Block& in, const View& out, const Site& site) {
  if (step->need(Role::vector) != Need::point) return run_unfused(context, step, in, out, site);
  const auto vectors = [](const View& view, Range part) {
    return view.slice(with_range(view.box, Role::vector, part));
  };
  Index done = out.box.vector.begin;
  const auto run_clean_up_to = [&](Index end) {
    if (done < end) run_step(context, step, {vectors(in.view, {done, end})}, vectors(out, {done, end}), nullptr, site);
  };
  const Suspects few = in.suspects.coarsened(4);
  for (const Range suspect : few.ranges()) {
    run_clean_up_to(suspect.begin);
    run_unfused(context, step, {vectors(in.view, suspect), in.suspects}, vectors(out, suspect), site);
    done = suspect.end;
  }
  run_clean_up_to(out.box.vector.end);
}

}  // namespace

Block part_of(const Block& block, const Box& box, const Step& step) {
  if (count(box) == 0)
    return {dense_view(nullptr, step->input().type, box, step.in_order),
            block.suspects.any() ? Suspects::all() : Suspects{}};
  return {block.view.slice(box), block.suspects.within(box.vector)};
}

Block run_step(Context& context, const Step& step, const Block& in, const View& out, std::byte* state,
               const Site& site) {
  const FlushDenormals flush(!is_faint(context, step, in.view));
  const ScratchScope scope(context);
  const Block input{readable(context, in.view, step.in_order), in.suspects};
  const std::unique_ptr<Bridge> bridge = survey(context, step, input, site);
  // Lines with no values pass through a fused kernel as they are.
  if (step->traits().missing == Missing::unfused && (bridge ? bridge->changes_values() : in.suspects.any())) {
    run_around_suspects(context, step, input, out, site);
    return {out, suspects_after(step, in.suspects, out.box)};
  }
  const View ordered = in_order(out, step.out_order);
  Call call{.out = has_rows(ordered) ? ordered : scratch_view(context, out.type, out.box, ordered.order),
            .state = state,
            .losses = &site.tally.losses()};
  give_input(context, step, input, bridge.get(), site, call);
  const auto move_carried_states = [&](double sign) {
    if (bridge && step->need(step->traits().bridging->along) == Need::carry) {
      bridge->move_states(state, step->traits().state_bytes, sign);
    }
  };
  move_carried_states(-1);
  site.tally.ranges().see_input(context, step, call.in, [&] { run_kernel(context, step, call, site); });
  move_carried_states(1);
  site.tally.ranges().see_output(context, step, call.out);
  if (bridge) bridge->restore(call.out);
  if (call.out.data != out.data) copy_view(context, call.out, ordered);
  if (step->traits().missing == Missing::made) {
    site.tally.met_missing();
    return {out, Suspects(out.box.vector)};
  }
  return {out, call.missing ? suspects_after(step, in.suspects, out.box) : Suspects{}};
}

Block run_parts(Context& context, Steps parts, Block in, const Box& wanted, const Site& site) {
  const std::vector<Slot> slots = trace(parts, wanted, {});
  Site own = site;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    own.parts = parts.first(i);
    const View out = scratch_view(context, parts[i]->output().type, slots[i].out, parts[i].out_order);
    in = run_step(context, parts[i], part_of(in, slots[i].in, parts[i]), out, nullptr, own);
  }
  return {in.view.slice(wanted), in.suspects};
}

void gather_step(Context& context, const Step& step, const Block& in, Call call, const Site& site) {
  const FlushDenormals flush(!is_faint(context, step, in.view));
  const ScratchScope scope(context);
  const Block input{readable(context, in.view, step.in_order), in.suspects};
  const std::unique_ptr<Bridge> bridge = survey(context, step, input, site);
  give_input(context, step, input, bridge.get(), site, call);
  site.tally.ranges().see_input(context, step, call.in, [&] { step->gatherer()->gather(context, call); });
}

void observe_step(Context& context, const Step& step, const View& block, Observer& observer) {
  const ScratchScope scope(context);
  observer.observe(context, readable(context, block, step.in_order));
}

}  // namespace framepipe
