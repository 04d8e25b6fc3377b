#include "kernels/runtime/per_part.hpp"

#include <algorithm>

#include "base/function_ref.hpp"
#include "kernels/copy/copy.hpp"
#include "kernels/runtime/wrapper.hpp"

namespace framepipe {
namespace {

ArrayInfo as_complex(const ArrayInfo& array) { return {array.shape, array.type.as_complex()}; }

class PerPart final : public Wrapper<>, public Gatherer {
 public:
  explicit PerPart(const std::shared_ptr<const Operation>& real)
      : Wrapper(real->name(), as_complex(real->input()), as_complex(real->output()), real) {
    own_traits().cost += 1;
    own_traits().state_bytes *= 2;
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    const Index parts = (count(in) + count(out)) * input().type.bytes();
    return parts + parts / 8 + 2 * inner().scratch_bytes(backend, in, out) +
           count(in) / longest(in) * traits().state_bytes;
  }

  Operations decomposed() const override {
    Operations parts = inner().decomposed();
    std::transform(parts.begin(), parts.end(), parts.begin(), per_part);
    return parts;
  }

  void run(Context& context, const Call& call) const override {
    on_parts(context, call, [&](const Call& real) { inner().run(context, real); });
  }

  const Gatherer* gatherer() const override { return inner().gatherer() != nullptr ? this : nullptr; }
  int rounds() const override { return inner().gatherer()->rounds(); }
  Box gather_box(const Box& own) const override { return inner().gatherer()->gather_box(own); }
  void gather(Context& context, const Call& call) const override {
    on_parts(context, call, [&](const Call& real) { inner().gatherer()->gather(context, real); });
  }
  void end_round(Context& context, const Call& call) const override {
    Call real = call;
    real.in.type = call.in.type.as_real();
    for (const int part : {0, 1}) {
      on_part(context, real, call.state, part, [&](const Call& own) { inner().gatherer()->end_round(context, own); });
    }
  }

 private:
  using Work = FunctionRef<void(const Call&)>;

  /// A call that gathers has no output.
  void on_parts(Context& context, const Call& call, Work work) const {
    const bool writes = call.out.data != nullptr;
    const Role adjacent = fastest_role(call.in.order, call.in.shape());
    // Columns of complex values are twice as many real columns, and their states follow each other likewise.
    if (is_column_role(adjacent, call.in, writes ? call.out : call.in)) {
      Call real = call;
      real.in = doubled_view(call.in, adjacent);
      real.own[adjacent] = real.in.box[adjacent];
      if (writes) real.out = doubled_view(call.out, adjacent);
      if (call.raw.data != nullptr) real.raw = doubled_view(call.raw, adjacent);
      return work(real);
    }
    const auto parts_of = [&](const View& whole) {
      const auto part = [&] { return scratch_view(context, whole.type.as_real(), whole.box, whole.order); };
      return std::array{part(), part()};
    };
    const std::array<View, 2> in = parts_of(call.in);
    const std::array<View, 2> out = writes ? parts_of(call.out) : std::array<View, 2>{};
    split_parts(context, call.in, in);
    for (const int part : {0, 1}) {
      const ScratchScope scope(context);
      Call real = call;
      real.in = in.at(part);
      real.out = out.at(part);
      if (call.raw.data != nullptr) real.raw = part_view(call.raw, part);
      on_part(context, real, call.state, part, work);
    }
    if (writes) join_parts(context, out, call.out);
  }

  static Index longest(const Shape& shape) { return std::max({shape.frame, shape.vector, shape.sample, Index{1}}); }

  bool is_column_role(Role role, const View& in, const View& out) const {
    const auto* line_operation = dynamic_cast<const LineOperation*>(&inner());
    return line_operation != nullptr && line_operation->along() != role && in.size(role) > 1 &&
           fastest_role(out.order, out.shape()) == role && !traits().tells_lines_apart &&
           line_operation->fewest_columns(Backend::cpu) != LineOperation::rows_only;
  }

  /// Each line's state holds that of its real part, then that of its imaginary part.
  void on_part(Context& context, Call real, std::byte* states, Index part, Work work) const {
    if (states == nullptr) return work(real);
    const Type word{Scalar::f64, true};
    const Index words = inner().traits().state_bytes / word.bytes();
    const Index lines = state_count(inner(), real.in.box);
    const View both = dense_view(states, word, whole({1, lines, 2 * words}), all_roles);
    const View own = both.slice({{0, 1}, {0, lines}, {part * words, (part + 1) * words}});
    real.state = context.scratch<std::byte>(lines * inner().traits().state_bytes);
    const View packed = dense_view(real.state, word, own.box, all_roles);
    copy_view(context, own, packed);
    work(real);
    copy_view(context, packed, own);
  }
};

}  // namespace

std::shared_ptr<const Operation> per_part(const std::shared_ptr<const Operation>& on_real) {
  return std::make_shared<PerPart>(on_real);
}

}  // namespace framepipe
