#include "kernels/reshape/reshape.hpp"

#include <algorithm>

#include "kernels/copy/copy.hpp"
#include "kernels/runtime/shortcut.hpp"

namespace framepipe {
namespace {

/// An operation whose output is some strided views of its input.
class Strided {
 public:
  using Visit = FunctionRef<void(const View& from, const View& to)>;

  virtual ~Strided() = default;
  /// Shows the input as the box `wanted` of the output, which differs from that of `call.out` only along the lines that
  /// are picked from. Each view comes with the matching part of `call.out`.
  virtual void for_each_stride(const Call& call, const Box& wanted, Visit visit) const = 0;

 protected:
  void copy_strides(Context& context, const Call& call) const {
    for_each_stride(call, call.out.box, [&](const View& from, const View& to) { copy_view(context, from, to); });
  }
};

class Selection : public LineOperation {
 public:
  Selection(const ArrayInfo& array, Role along, Index points, bool steady, bool bounded)
      : LineOperation("select", array, resized(array, along, points, array.type), along, Need::margin,
                      {.mixes_roles = !steady}) {
    own_traits().uses_position[along] = bounded;
  }
  Order input_order(Backend /*backend*/, const Order& at_hand) const override { return at_hand; }
};

class SelectEvenly final : public Selection, public Strided {
 public:
  SelectEvenly(const ArrayInfo& array, Role along, Index first, Index step, Index points, bool bounded)
      : Selection(array, along, points, step >= 0, bounded), first_(first), step_(step) {}

  Range input_range(Range out) const override {
    const auto [low, high] = std::minmax({first_ + out.begin * step_, first_ + (out.end - 1) * step_});
    return {low, high + 1};
  }

  void run(Context& context, const Call& call) const override { copy_strides(context, call); }

  void for_each_stride(const Call& call, const Box& wanted, Visit visit) const override {
    Box first = call.in.box;
    first[along()].begin = first_ + wanted[along()].begin * step_;
    View picked = call.in.slice(first);
    picked.box = wanted;
    picked.stride[along()] *= step_;
    visit(picked, call.out);
  }

  bool drops_only_ends() const { return step_ == 1; }

 private:
  Index first_;
  Index step_;
};

class SelectPoints final : public Selection {
 public:
  SelectPoints(const ArrayInfo& array, Role along, std::vector<Index> indices)
      : Selection(array, along, static_cast<Index>(indices.size()), false, true), indices_(std::move(indices)) {}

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

class Split final : public Operation, public Strided {
 public:
  Split(const ArrayInfo& array, Index size, Index hop, Index pieces)
      : Operation("split", array, {{array.shape.frame * pieces, array.shape.vector, size}, array.type},
                  {.needs = {Need::margin, Need::point, Need::margin}, .mixes_roles = true, .cuts_into_frames = true}),
        hop_(hop),
        pieces_(pieces) {}

  Box input_box(const Box& out) const override {
    const Range frames{out.frame.begin / pieces_, (out.frame.end - 1) / pieces_ + 1};
    const Index first = frames.size() == 1 ? out.frame.begin % pieces_ : 0;
    const Index last = frames.size() == 1 ? (out.frame.end - 1) % pieces_ : pieces_ - 1;
    return {frames, out.vector, {first * hop_ + out.sample.begin, last * hop_ + out.sample.end}};
  }

  void run(Context& context, const Call& call) const override { copy_strides(context, call); }

  /// One view per input frame, or one per piece, whichever are fewer.
  void for_each_stride(const Call& call, const Box& wanted, Visit visit) const override {
    const Range samples = wanted.sample;
    const auto show = [&](Index first, Index frames, Index out_step, Index in_stride) {
      View to = call.out.slice({{first, first + frames}, call.out.box.vector, call.out.box.sample});
      to.stride.frame *= out_step;
      View from = call.in;
      from.data = call.in.at(first / pieces_, to.box.vector.begin, first % pieces_ * hop_ + samples.begin);
      from.box = {to.box.frame, to.box.vector, samples};
      from.stride.frame = in_stride;
      visit(from, to);
    };
    if (call.in.size(Role::frame) <= pieces_) {
      for (Index frame = call.in.box.frame.begin; frame < call.in.box.frame.end; ++frame) {
        const Range own = intersect(wanted.frame, {frame * pieces_, (frame + 1) * pieces_});
        show(own.begin, own.size(), 1, hop_ * call.in.stride.sample);
      }
      return;
    }
    for (Index first = wanted.frame.begin; first < std::min(wanted.frame.begin + pieces_, wanted.frame.end); ++first) {
      show(first, ceil_div(wanted.frame.end - first, pieces_), pieces_, call.in.stride.frame);
    }
  }

 private:
  Index hop_;
  Index pieces_;
};

/// The second operation reads what the first would copy where it lies.
class InPlace final : public Shortcut {
 public:
  explicit InPlace(const Neighbours& pair) : Shortcut(pair), halves_(pair) {
    const Traits& picking = first().traits();
    own_traits().needs = picking.needs;
    own_traits().state_bytes = picking.state_bytes;
    own_traits().mixes_roles = picking.mixes_roles;
    own_traits().cuts_into_frames = picking.cuts_into_frames;
    own_traits().bridging.reset();  // The lines to bridge are the pieces, not those of the input.
  }

  const Neighbours& halves() const { return halves_; }

  Box input_box(const Box& out) const override { return first().input_box(between(out)); }

  void run(Context& context, const Call& call) const override {
    const auto visit = [&](const View& from, const View& to) {
      const ScratchScope scope(context);
      inner().run(context, {from, to});
    };
    through_whole_lines(context, call.out, [&](const View& out) {
      dynamic_cast<const Strided&>(first()).for_each_stride({call.in, out}, between(out.box), visit);
    });
  }

 private:
  Neighbours halves_;
};

std::shared_ptr<const Operation> in_place(const Neighbours& pair) { return std::make_shared<InPlace>(pair); }

}  // namespace

std::shared_ptr<const Operation> select_evenly(const ArrayInfo& array, Role along, Index first, Index step,
                                               Index points, bool bounded) {
  return std::make_shared<SelectEvenly>(array, along, first, points > 1 ? step : 1, points, bounded);
}

std::shared_ptr<const Operation> select_points(const ArrayInfo& array, Role along, std::vector<Index> indices) {
  return std::make_shared<SelectPoints>(array, along, std::move(indices));
}

std::shared_ptr<const Operation> split_frames(const ArrayInfo& array, Index size, Index hop) {
  return std::make_shared<Split>(array, size, hop, (array.shape.sample - size) / hop + 1);
}

FusionRule pieces_in_place_rule() {
  const auto matches = [](const Neighbours& pair) {
    const PerRole<Need>& needs = pair.second->traits().needs;
    return pair.first_as<Split>() && pair.second_as<LineReader>() && needs.frame == Need::point &&
           needs.vector == Need::point && (needs.sample == Need::whole || needs.sample == Need::reduction);
  };
  return {"pieces-in-place", matches, in_place};
}

FusionRule trim_in_place_rule() {
  const auto matches = [](const Neighbours& pair) {
    const auto selection = pair.first_as<SelectEvenly>();
    const auto reader = pair.second_as<LineReader>();
    return selection && selection->drops_only_ends() && reader && reader->along() == selection->along() &&
           reader->need(reader->along()) == Need::whole;
  };
  return {"trim-in-place", matches, in_place};
}

/// A transform that reads in place can still take the magnitude after it.
FusionRule magnitude_of_pieces_rule() {
  const auto matches = [](const Neighbours& pair) {
    const auto pieces = pair.first_as<InPlace>();
    return pieces && magnitude_on_store_rule().matches({pieces->halves().second, pair.second});
  };
  const auto rewrite = [](const Neighbours& pair) -> std::shared_ptr<const Operation> {
    Neighbours halves = pair.first_as<InPlace>()->halves();
    halves.second = magnitude_on_store_rule().rewrite({halves.second, pair.second});
    return in_place(halves);
  };
  return {"magnitude-of-pieces", matches, rewrite};
}

}  // namespace framepipe
