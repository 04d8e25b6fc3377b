// The frames of a block count groups and points within them, so it has four dimensions. Where two of them follow each
// other in memory they pass for one, and a single call of a kernel serves all groups.
#include "kernels/groups/groups.hpp"

#include <algorithm>

#include "kernels/copy/copy.hpp"
#include "kernels/fusion/fusion.hpp"
#include "kernels/missing/bridge.hpp"
#include "kernels/runtime/wrapper.hpp"

namespace framepipe {
namespace {

constexpr Order frames_last{Role::vector, Role::sample, Role::frame};

Range groups_touched(Range frames, Index size) { return {frames.begin / size, ceil_div(frames.end, size)}; }

/// Cuts `frames` into the end of a group, whole groups, and the start of one.
void for_each_piece(Range frames, Index size, FunctionRef<void(Range groups, Range within)> visit) {
  for (Index first = frames.begin; first < frames.end;) {
    const Index group = first / size;
    const Range within{first % size, std::min(size, frames.end - group * size)};
    const Index end = within.size() == size ? frames.end / size : group + 1;
    visit({group, end}, within);
    first = end * size;
  }
}

View with_frames(const View& view, Range frames) { return view.slice(with_range(view.box, Role::frame, frames)); }

struct Extent {
  Index size;
  Index stride;
};

std::optional<Extent> joined(Extent outer, Extent inner) {
  if (inner.size == 1) return outer;
  if (outer.size > 1 && outer.stride != inner.size * inner.stride) return std::nullopt;
  return Extent{outer.size * inner.size, inner.stride};
}

ArrayInfo times(ArrayInfo array, Index groups) {
  array.shape.frame *= groups;
  return array;
}

class InGroups final : public Wrapper<>, public SelfBridging {
 public:
  InGroups(const std::shared_ptr<const Operation>& on_one, Index groups)
      : Wrapper(on_one->name(), times(on_one->input(), groups), times(on_one->output(), groups), on_one),
        on_one_(on_one),
        groups_(groups),
        taken_(on_one->input().shape.frame),
        made_(on_one->output().shape.frame) {
    Traits& own = own_traits();
    for (const Role role : {Role::vector, Role::sample}) {
      lines_alike_ = lines_alike_ && need(role) == Need::point && !own.uses_position[role];
      if (keeps_state(need(role))) own.needs[role] = Need::whole;
    }
    own.needs.frame = Need::margin;
    own.mixes_roles = false;
    own.state_bytes = 0;
    own.bridging.reset();
    own.uses_length.frame = false;
    own.uses_position.frame = true;
    own.spans_gaps.frame = false;
    own.groups_points.frame = own.groups_points.frame || made_ == 1;
  }

  const std::shared_ptr<const Operation>& on_one() const { return on_one_; }
  Index groups() const { return groups_; }

  Box input_box(const Box& out) const override {
    const Range groups = groups_touched(out.frame, made_);
    return with_range(inner().input_box(with_range(out, Role::frame, {0, made_})), Role::frame,
                      {groups.begin * taken_, groups.end * taken_});
  }

  Order input_order(Backend backend, const Order& at_hand) const override {
    return inner().input_order(backend, traits().tells_lines_apart ? frames_last : at_hand);
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    const Index groups = in.frame / taken_;
    const Shape taken{taken_, in.vector * groups, in.sample};
    const Shape made{made_, out.vector * groups, out.sample};
    const Index copies =
        count(taken) * input().type.bytes() * (inner().traits().bridging ? 2 : 1) + count(made) * output().type.bytes();
    return copies + copies / 16 + inner().scratch_bytes(backend, taken, made);
  }

  void run(Context& context, const Call& call) const override { run_bridged(context, call); }

  bool run_bridged(Context& context, const Call& call) const override {
    bool bridged = false;
    for_each_piece(call.out.box.frame, made_, [&](Range groups, Range within) {
      const ScratchScope scope(context);
      const Range frames{groups.begin * made_, groups.end * made_};
      Call piece = call;
      piece.in = with_frames(call.in, {groups.begin * taken_, groups.end * taken_});
      if (within.size() == made_) {
        piece.out = with_frames(call.out, frames);
        bridged |= run_groups(context, piece);
        return;
      }
      const View wanted = with_frames(call.out, intersect(frames, call.out.box.frame));
      piece.out = scratch_view(context, wanted.type, with_range(wanted.box, Role::frame, frames), wanted.order);
      bridged |= run_groups(context, piece);
      copy_view(context, piece.out.slice(wanted.box), wanted);
    });
    return bridged;
  }

 private:
  /// Whole groups of `size` frames as one group with more lines. A dense view always has that form.
  std::optional<View> folded(const View& view, Index size) const {
    const bool keeps_vectors = traits().tells_lines_apart;
    Order order = view.order;
    for (std::size_t i = 1; i < order.size() && !keeps_vectors; ++i) {
      auto* const role = order.begin() + i;
      if (*role != Role::frame && view.size(*role) == 1) std::rotate(order.begin(), role, role + 1);
    }
    const auto extent = [&](Role role) {
      const Index points = role == Role::frame ? size : 1;
      return Extent{view.size(role) / points, view.stride[role] * points};
    };
    const bool joins_faster = keeps_vectors || order[0] == Role::frame;
    const std::optional<Extent> both =
        joins_faster ? joined(extent(order[1]), extent(order[2])) : joined(extent(order[0]), extent(order[1]));
    if (!both) return std::nullopt;

    View result = view;
    result.order = with_fastest(order, Role::frame);
    const auto place = [&](Role role, Extent given) {
      if (!keeps_vectors || role != Role::vector) result.box[role] = {0, given.size};
      result.stride[role] = given.stride;
    };
    place(result.order[0], joins_faster ? extent(order[0]) : *both);
    place(result.order[1], joins_faster ? *both : extent(order[2]));
    result.box.frame = {0, size};
    if (order[2] != Role::frame) std::swap(result.order[1], result.order[2]);
    return result;
  }

  bool run_groups(Context& context, const Call& call) const {
    const Index groups = call.in.size(Role::frame) / taken_;
    const bool foldable = groups > 1 && lines_alike_ && call.in.order == call.out.order &&
                          (!traits().tells_lines_apart || call.in.order == frames_last);
    if (!foldable) return run_one_by_one(context, call);
    const std::optional<View> in = folded(call.in, taken_);
    const std::optional<View> out = folded(call.out, made_);
    const Index worth_a_call = context.backend() == Backend::cpu ? 1 << 12 : 1 << 20;
    if (!(in && out) && count(call.in.box) / groups >= worth_a_call) return run_one_by_one(context, call);

    const auto dense = [&](const View& like) {
      return dense_view(context.scratch<std::byte>(count(like.box) * like.type.bytes()), like.type, like.box,
                        like.order);
    };
    const View from = in ? call.in : dense(call.in);
    const View to = out ? call.out : dense(call.out);
    if (!in) copy_view(context, call.in, from);
    Call all = call;
    all.in = folded(from, taken_).value_or(from);
    all.out = folded(to, made_).value_or(to);
    const bool bridged = run_lines(context, all);
    if (!out) copy_view(context, to, call.out);
    return bridged;
  }

  bool run_one_by_one(Context& context, const Call& call) const {
    const auto group_of = [](const View& view, Index group, Index size) {
      View part = with_frames(view, {group * size, (group + 1) * size});
      part.box.frame = {0, size};
      return part;
    };
    bool bridged = false;
    const Range groups = groups_touched(call.out.box.frame, made_);
    for (Index group = groups.begin; group < groups.end; ++group) {
      Call one = call;
      one.in = group_of(call.in, group, taken_);
      one.out = group_of(call.out, group, made_);
      bridged |= run_lines(context, one);
    }
    return bridged;
  }

  /// The lines are whole, so no gap reaches beyond them.
  bool run_lines(Context& context, Call call) const {
    const ScratchScope scope(context);
    const std::optional<Bridging>& bridging = inner().traits().bridging;
    const Range needed =
        inner().need(Role::frame) == Need::margin ? inner().input_box(call.out.box).frame : call.in.box.frame;
    std::optional<Bridge> bridge;
    if (bridging && call.missing) {
      bridge.emplace(context, *bridging, call.in, Suspects(call.in.box.vector), call.in.size(bridging->along));
      call.missing = bridge->any_missing();
      if (call.missing) call.raw = with_frames(call.in, needed);
      call.in = bridge->bridged();
    }
    call.in = with_frames(call.in, needed);
    inner().run(context, call);
    if (bridge) bridge->restore(call.out);
    return bridging && call.missing && bridging->warns;
  }

  std::shared_ptr<const Operation> on_one_;
  Index groups_;
  Index taken_;  ///< The frames of a group, before and after.
  Index made_;
  bool lines_alike_ = true;  ///< Whether a line's result depends neither on the others nor on its place.
};

class Swap final : public Operation {
 public:
  /// `first` comes before `second` in `all_roles`.
  Swap(const ArrayInfo& array, Role first, Role second, Index groups)
      : Operation("swap", array, swapped(array, first, second, groups), {.mixes_roles = true}),
        first_(first),
        second_(second),
        taken_(array.shape[first] / groups),
        made_(array.shape[second]) {
    own_traits().needs[first] = own_traits().needs[second] = Need::margin;
  }

  Box input_box(const Box& out) const override {
    const Range groups = groups_touched(out[first_], made_);
    const Index before = groups.begin * made_;
    Box in = out;
    in[first_] = {groups.begin * taken_ + out[second_].begin, (groups.end - 1) * taken_ + out[second_].end};
    in[second_] = groups.size() > 1 ? Range{0, made_} : Range{out[first_].begin - before, out[first_].end - before};
    return in;
  }

  /// The CPU's tiles get their shape from the orders, so there a transposition of its own follows, in cache.
  Order output_order(Backend backend, const Order& input) const override {
    const bool transposes = input[2] == first_ || input[2] == second_;
    return backend == Backend::cpu && transposes ? renamed(input) : input;
  }

  void run(Context& context, const Call& call) const override {
    for_each_piece(call.out.box[first_], made_, [&](Range groups, Range within) {
      const Index start = groups.begin * made_;
      View to = call.out.slice(with_range(call.out.box, first_, {start + within.begin, start + within.end}));
      Box source = with_range(to.box, second_, within);
      source[first_] = {groups.begin * taken_ + to.box[second_].begin, groups.begin * taken_ + to.box[second_].end};
      View from = call.in.slice(source);
      Extent read{groups.size(), taken_ * from.stride[first_]};
      Extent written{groups.size(), made_ * to.stride[first_]};
      std::swap(from.stride[first_], from.stride[second_]);
      from.order = renamed(from.order);
      trade_for_shortest(from, to, read, written);
      from.box = to.box;
      for (Index i = 0; i < read.size; ++i) {
        copy_view(context, from, to);
        from.data += read.stride * from.type.bytes();
        to.data += written.stride * to.type.bytes();
      }
    });
  }

 private:
  static ArrayInfo swapped(ArrayInfo array, Role first, Role second, Index groups) {
    array.shape[first] = groups * std::exchange(array.shape[second], array.shape[first] / groups);
    return array;
  }

  Order renamed(Order order) const {
    for (Role& role : order) role = role == first_ ? second_ : role == second_ ? first_ : role;
    return order;
  }

  /// A copy has three dimensions, and a loop takes the fourth: the shortest that is not adjacent on either side.
  static void trade_for_shortest(View& from, View& to, Extent& read, Extent& written) {
    const Shape shape = to.shape();
    const Role read_along = fastest_role(from.order, shape);
    const Role written_along = fastest_role(to.order, shape);
    std::optional<Role> best;
    for (const Role role : all_roles) {
      const bool adjacent = shape[role] > 1 && (role == read_along || role == written_along);
      if (!adjacent && shape[role] < (best ? shape[*best] : read.size)) best = role;
    }
    if (!best) return;
    to.box[*best] = {0, read.size};
    read = {shape[*best], std::exchange(from.stride[*best], read.stride)};
    written = {shape[*best], std::exchange(to.stride[*best], written.stride)};
    for (View* view : {&from, &to}) {
      std::ranges::stable_sort(view->order, std::greater(), [&](Role role) { return view->stride[role]; });
    }
  }

  Role first_;
  Role second_;
  Index taken_;  ///< A group's points along `first_`, before and after.
  Index made_;
};

/// Null unless both work on the same groups, and a rule joins what they do there.
std::shared_ptr<const Operation> joined_within_groups(const Neighbours& pair) {
  const auto first = pair.first_as<InGroups>();
  const auto second = pair.second_as<InGroups>();
  if (!first || !second || first->groups() != second->groups()) return nullptr;
  const std::vector<Fused> steps = fused({first->on_one(), second->on_one()}, pair.backend, pair.missing, false);
  return steps.size() == 1 ? in_groups(steps[0].operation, first->groups()) : nullptr;
}

}  // namespace

std::shared_ptr<const Operation> in_groups(const std::shared_ptr<const Operation>& on_one, Index groups) {
  return std::make_shared<InGroups>(on_one, groups);
}

std::shared_ptr<const Operation> swap_roles(const ArrayInfo& array, Role first, Role second, Index groups) {
  if (first > second) std::swap(first, second);
  return std::make_shared<Swap>(array, first, second, first == Role::frame ? groups : 1);
}

bool swaps(const Operation& operation, Role role) {
  return dynamic_cast<const Swap*>(&operation) != nullptr && operation.need(role) != Need::point;
}

FusionRule within_groups_rule() {
  return {"within-groups", [](const Neighbours& pair) { return joined_within_groups(pair) != nullptr; },
          joined_within_groups};
}

}  // namespace framepipe
