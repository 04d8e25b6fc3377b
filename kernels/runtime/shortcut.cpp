#include "kernels/runtime/shortcut.hpp"

#include "kernels/copy/copy.hpp"

namespace framepipe {

Shortcut::Shortcut(Part first, std::shared_ptr<const LineOperation> second)
    : Operation(first->name() + "+" + second->name(), first->input(), second->output()),
      first_(std::move(first)),
      second_(std::move(second)) {}

Box Shortcut::between(Box out) const {
  out[second_->along()] = {0, second_->input().shape[second_->along()]};
  return out;
}

void Shortcut::through_whole_lines(Context& context, const View& out, FunctionRef<void(const View&)> fill) const {
  Box box = out.box;
  box[second_->along()] = {0, output().shape[second_->along()]};
  if (box == out.box) return fill(out);
  const View lines = scratch_view(context, out.type, box, out.order);
  fill(lines);
  copy_view(context, lines.slice(out.box), out);
}

bool Shortcut::run_parts(Context& context, const Call& call, RunPart run) const {
  const View middle = scratch_view(context, second_->input().type, between(call.out.box), call.in.order);
  bool missing = run(first_, {call.in, middle, call.missing});
  through_whole_lines(context, call.out, [&](const View& out) { missing = run(second_, {middle, out, missing}); });
  return missing;
}

Index Shortcut::scratch_bytes(Backend backend, const Shape& in, const Shape& out) const {
  const auto bytes = [](Type type, const Shape& shape) {
    return count(shape) * type.bytes() / 16 * 17 + 256;
  };  // Padded.
  const Shape middle = shape_of(between(whole(out)));
  Shape lines = out;
  lines[second_->along()] = output().shape[second_->along()];
  // The first part's output, and a copy of it with zeros for missing values.
  return 2 * bytes(second_->input().type, middle) + (lines == out ? 0 : bytes(output().type, lines)) +
         first_->scratch_bytes(backend, in, middle) + second_->scratch_bytes(backend, middle, lines);
}

}  // namespace framepipe
