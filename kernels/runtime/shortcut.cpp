#include "kernels/runtime/shortcut.hpp"

#include "kernels/copy/copy.hpp"

namespace framepipe {

Shortcut::Shortcut(const Neighbours& pair)
    : Wrapper(pair.joined_name(), pair.first->input(), pair.second->output(), pair.second_as<LineOperation>()),
      first_(pair.first) {
  own_traits().missing = Missing::unfused;
}

Box Shortcut::between(Box out) const {
  out[inner().along()] = {0, inner().input().shape[inner().along()]};
  return out;
}

void Shortcut::through_whole_lines(Context& context, const View& out, FunctionRef<void(const View&)> fill) const {
  Box box = out.box;
  box[inner().along()] = {0, output().shape[inner().along()]};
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
  lines[inner().along()] = output().shape[inner().along()];
  // The first part's output, for when they run in turn.
  return bytes(inner().input().type, middle) + (lines == out ? 0 : bytes(output().type, lines)) +
         first_->scratch_bytes(backend, in, middle) + inner().scratch_bytes(backend, middle, lines);
}

}  // namespace framepipe
