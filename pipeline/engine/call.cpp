#include "pipeline/engine/call.hpp"

#include "base/parallel.hpp"
#include "kernels/copy/copy.hpp"
#include "kernels/missing/missing.hpp"
#include "kernels/runtime/shortcut.hpp"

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

/// Returns whether it put zeros in the place of any missing value.
bool zero_if_asked(Context& context, const Step& step, Call& call, Tally& tally) {
  if (!call.missing || (step->missing() != Missing::zero && step->missing() != Missing::zero_restored)) return false;
  call.missing = false;
  if (count(call.in.box) == 0) return false;
  const View zeroed = scratch_view(context, call.in.type, call.in.box, call.in.order);
  if (!zero_missing(context, call.in, zeroed)) return false;
  call.in = zeroed;
  tally.took_missing_as_zero(step->name());
  return true;
}

Role resized_role(const Step& step) {
  for (const Role role : all_roles) {
    if (step->need(role) != Need::point) return role;
  }
  return Role::sample;
}

}  // namespace

bool run_step(Context& context, const Step& step, Call call, Tally& tally) {
  const FlushDenormals flush;
  const ScratchScope scope(context);
  if (const auto* pair = call.missing ? dynamic_cast<const FusedPair*>(step.operation.get()) : nullptr) {
    return pair->run_parts(context, call, [&](const FusedPair::Part& part, const Call& own) {
      return run_step(context, {part, step.in_order, step.in_order}, own, tally);
    });
  }
  if (call.missing && step->carries_gaps()) tally.took_missing_as_zero(step->name());
  const View in = call.in = readable(context, call.in, step.in_order);
  const View out = in_order(call.out, step.out_order);
  call.out = has_rows(out) ? out : scratch_view(context, out.type, out.box, out.order);
  const bool restores = zero_if_asked(context, step, call, tally) && step->missing() == Missing::zero_restored;
  step->run(context, call);
  if (restores) restore_missing(context, in, call.out, resized_role(step), step->source_point());
  if (call.out.data != out.data) copy_view(context, call.out, out);
  return restores || (call.missing && step->missing() == Missing::handled);
}

void gather_step(Context& context, const Step& step, Call call, Tally& tally) {
  const FlushDenormals flush;
  const ScratchScope scope(context);
  call.in = readable(context, call.in, step.in_order);
  zero_if_asked(context, step, call, tally);
  step->gather(context, call);
}

void observe_step(Context& context, const Step& step, const View& block, Observer& observer) {
  const ScratchScope scope(context);
  observer.observe(context, readable(context, block, step.in_order));
}

}  // namespace framepipe
