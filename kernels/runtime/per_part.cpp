#include "kernels/runtime/per_part.hpp"

#include <algorithm>

#include "kernels/copy/copy.hpp"
#include "kernels/runtime/wrapper.hpp"

namespace framepipe {
namespace {

ArrayInfo as_complex(const ArrayInfo& array) { return {array.shape, array.type.as_complex()}; }

class PerPart final : public Wrapper<> {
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
    const Role adjacent = fastest_role(call.in.order, call.in.shape());
    // Columns of complex values are twice as many real columns, and their states follow each other likewise.
    if (is_column_role(adjacent, call)) {
      Call real = call;
      real.in = doubled_view(call.in, adjacent);
      real.out = doubled_view(call.out, adjacent);
      if (call.raw.data != nullptr) real.raw = doubled_view(call.raw, adjacent);
      inner().run(context, real);
      return;
    }
    const auto parts_of = [&](const View& whole) {
      const auto part = [&] { return scratch_view(context, whole.type.as_real(), whole.box, whole.order); };
      return std::array{part(), part()};
    };
    const std::array<View, 2> in = parts_of(call.in);
    const std::array<View, 2> out = parts_of(call.out);
    split_parts(context, call.in, in);
    for (const int part : {0, 1}) {
      const ScratchScope scope(context);
      Call real = call;
      real.in = in.at(part);
      real.out = out.at(part);
      if (call.raw.data != nullptr) real.raw = part_view(call.raw, part);
      run_part(context, real, call.state, part);
    }
    join_parts(context, out, call.out);
  }

 private:
  static Index longest(const Shape& shape) { return std::max({shape.frame, shape.vector, shape.sample, Index{1}}); }

  bool is_column_role(Role role, const Call& call) const {
    const auto* line_operation = dynamic_cast<const LineOperation*>(&inner());
    return line_operation != nullptr && line_operation->along() != role && call.in.size(role) > 1 &&
           fastest_role(call.out.order, call.out.shape()) == role && !traits().tells_lines_apart &&
           line_operation->fewest_columns(Backend::cpu) != LineOperation::rows_only;
  }

  /// Each line's state holds that of its real part, then that of its imaginary part.
  void run_part(Context& context, Call real, std::byte* states, Index part) const {
    if (states == nullptr) return inner().run(context, real);
    const Type word{Scalar::f64, true};
    const Index words = inner().traits().state_bytes / word.bytes();
    const Index lines = state_count(inner(), real.in.box);
    const View both = dense_view(states, word, whole({1, lines, 2 * words}), all_roles);
    const View own = both.slice({{0, 1}, {0, lines}, {part * words, (part + 1) * words}});
    real.state = context.scratch<std::byte>(lines * inner().traits().state_bytes);
    const View packed = dense_view(real.state, word, own.box, all_roles);
    copy_view(context, own, packed);
    inner().run(context, real);
    copy_view(context, packed, own);
  }
};

}  // namespace

std::shared_ptr<const Operation> per_part(const std::shared_ptr<const Operation>& on_real) {
  return std::make_shared<PerPart>(on_real);
}

}  // namespace framepipe
