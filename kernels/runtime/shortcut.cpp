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

Index Shortcut::scratch_bytes(Backend backend, const Shape& in, const Shape& out) const {
  const auto bytes = [](Type type, const Shape& shape) {
    return count(shape) * type.bytes() / 16 * 17 + 256;
  };  // Padded.
  const Shape middle = shape_of(between(whole(out)));
  Shape lines = out;
  lines[second_->along()] = output().shape[second_->along()];
  // The first part's output, for when they run in turn.
  return bytes(second_->input().type, middle) + (lines == out ? 0 : bytes(output().type, lines)) +
         first_->scratch_bytes(backend, in, middle) + second_->scratch_bytes(backend, middle, lines);
}

}  // namespace framepipe
