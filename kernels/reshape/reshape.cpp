#include "kernels/reshape/reshape.hpp"

#include <algorithm>

#include "kernels/copy/copy.hpp"
#include "kernels/runtime/shortcut.hpp"

namespace framepipe {
namespace {

class Selection : public LineOperation {
 public:
  Selection(const ArrayInfo& array, Role along, Index points)
      : LineOperation("select", array, resized(array, along, points, array.type), along, Need::margin) {}
  Order input_order(Backend /*backend*/, const Order& at_hand) const override { return at_hand; }
};

class SelectEvenly final : public Selection {
 public:
  SelectEvenly(const ArrayInfo& array, Role along, Index first, Index step, Index points)
      : Selection(array, along, points), first_(first), step_(step) {}

  bool mixes_roles() const override { return step_ < 0; }
  Range input_range(Range out) const override {
    const auto [low, high] = std::minmax({first_ + out.begin * step_, first_ + (out.end - 1) * step_});
    return {low, high + 1};
  }

  void run(Context& context, const Call& call) const override {
    Box first = call.in.box;
    first[along()].begin = first_ + call.out.box[along()].begin * step_;
    View picked = call.in.slice(first);
    picked.stride[along()] *= step_;
    copy_view(context, picked, call.out);
  }

 private:
  Index first_;
  Index step_;
};

class SelectPoints final : public Selection {
 public:
  SelectPoints(const ArrayInfo& array, Role along, std::vector<Index> indices)
      : Selection(array, along, static_cast<Index>(indices.size())), indices_(std::move(indices)) {}

  bool mixes_roles() const override { return true; }
  Range input_range(Range out) const override {
    if (out.empty()) return {};
    const auto [low, high] = std::minmax_element(indices_.host() + out.begin, indices_.host() + out.end);
    return {*low, *high + 1};
  }

  void run(Context& context, const Call& call) const override {
    gather_points(context, call.in, call.out, along(), context.table(indices_));
  }

 private:
  Table<Index> indices_;
};

class Split final : public Operation {
 public:
  Split(const ArrayInfo& array, Index size, Index hop, Index pieces)
      : Operation("split", array, {{array.shape.frame * pieces, array.shape.vector, size}, array.type}),
        hop_(hop),
        pieces_(pieces) {}

  Need need(Role role) const override { return role == Role::vector ? Need::point : Need::margin; }
  bool mixes_roles() const override { return true; }

  Box input_box(const Box& out) const override {
    const Range frames{out.frame.begin / pieces_, (out.frame.end - 1) / pieces_ + 1};
    const Index first = frames.size() == 1 ? out.frame.begin % pieces_ : 0;
    const Index last = frames.size() == 1 ? (out.frame.end - 1) % pieces_ : pieces_ - 1;
    return {frames, out.vector, {first * hop_ + out.sample.begin, last * hop_ + out.sample.end}};
  }

  void run(Context& context, const Call& call) const override {
    for_each_stride(call, call.out.box.sample, [&](const View& from, const View& to) { copy_view(context, from, to); });
  }

  std::shared_ptr<const Operation> fused_with(Backend backend, const Operation& next) const override;

  /// Shows the input as the `samples` of output frames: one strided view per input frame, or one per piece, whichever
  /// are fewer. Each comes with the matching part of `call.out`.
  void for_each_stride(const Call& call, Range samples, FunctionRef<void(const View&, const View&)> visit) const {
    const auto show = [&](Index first, Index frames, Index out_step, Index in_stride) {
      View to = call.out.slice({{first, first + frames}, call.out.box.vector, call.out.box.sample});
      to.stride.frame *= out_step;
      View from = call.in;
      from.data = call.in.at(first / pieces_, to.box.vector.begin, first % pieces_ * hop_ + samples.begin);
      from.box = {to.box.frame, to.box.vector, samples};
      from.stride.frame = in_stride;
      visit(from, to);
    };
    const Range wanted = call.out.box.frame;
    if (call.in.size(Role::frame) <= pieces_) {
      for (Index frame = call.in.box.frame.begin; frame < call.in.box.frame.end; ++frame) {
        const Range own = intersect(wanted, {frame * pieces_, (frame + 1) * pieces_});
        show(own.begin, own.size(), 1, hop_ * call.in.stride.sample);
      }
      return;
    }
    for (Index first = wanted.begin; first < std::min(wanted.begin + pieces_, wanted.end); ++first) {
      show(first, ceil_div(wanted.end - first, pieces_), pieces_, call.in.stride.frame);
    }
  }

 private:
  Index hop_;
  Index pieces_;
};

/// The second operation reads the pieces where they lie.
class SplitInPlace final : public Shortcut {
 public:
  using Shortcut::Shortcut;

  Need need(Role role) const override { return first().need(role); }
  bool mixes_roles() const override { return true; }
  Box input_box(const Box& out) const override { return first().input_box(between(out)); }
  std::shared_ptr<const Operation> fused_with(Backend backend, const Operation& next) const override {
    const auto rest = second().fused_with(backend, next);
    return rest ? first().fused_with(backend, *rest) : nullptr;
  }

  void run(Context& context, const Call& call) const override {
    const auto visit = [&](const View& from, const View& to) { second().run(context, {from, to}); };
    through_whole_lines(context, call.out, [&](const View& out) {
      dynamic_cast<const Split&>(first()).for_each_stride({call.in, out}, between(out.box).sample, visit);
    });
  }
};

std::shared_ptr<const Operation> Split::fused_with(Backend /*backend*/, const Operation& next) const {
  const auto* reader = dynamic_cast<const LineReader*>(&next);
  if (reader == nullptr || next.need(Role::sample) != Need::whole) return nullptr;
  return std::make_shared<SplitInPlace>(std::make_shared<Split>(*this), reader->shared_from_this());
}

}  // namespace

std::shared_ptr<const Operation> select_evenly(const ArrayInfo& array, Role along, Index first, Index step,
                                               Index points) {
  return std::make_shared<SelectEvenly>(array, along, first, points > 1 ? step : 1, points);
}

std::shared_ptr<const Operation> select_points(const ArrayInfo& array, Role along, std::vector<Index> indices) {
  return std::make_shared<SelectPoints>(array, along, std::move(indices));
}

std::shared_ptr<const Operation> split_frames(const ArrayInfo& array, Index size, Index hop) {
  return std::make_shared<Split>(array, size, hop, (array.shape.sample - size) / hop + 1);
}

}  // namespace framepipe
