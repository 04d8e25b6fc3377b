#include "base/view.hpp"

#include <algorithm>
#include <cstring>

namespace framepipe {
namespace {

Index row_pitch(Index values, Index value_bytes) {
  const Index bytes = values * value_bytes;
  if (bytes < 256) return values;
  return round_up(bytes, bytes < 2048 ? 16 : 128) / value_bytes;
}

View strided_view(void* data, Type type, const Box& box, const Order& order, bool pitched) {
  View view{static_cast<std::byte*>(data), type, box, {}, order};
  Index stride = 1;
  for (auto role = order.rbegin(); role != order.rend(); ++role) {
    view.stride[*role] = stride;
    const Index size = box[*role].size();
    stride = stride == 1 && pitched ? row_pitch(size, type.bytes()) : stride * size;
  }
  return view;
}

template <Index Bytes>
void copy_strided(const std::byte* from, Index from_step, std::byte* to, Index to_step, Index values) {
  for (Index i = 0; i < values; ++i) std::memcpy(to + i * to_step * Bytes, from + i * from_step * Bytes, Bytes);
}

void copy_row(const std::byte* from, Index from_step, std::byte* to, Index to_step, Index values, Index bytes) {
  if (from_step == 1 && to_step == 1) {
    std::memcpy(to, from, static_cast<std::size_t>(values * bytes));
    return;
  }
  switch (bytes) {
    case 1: return copy_strided<1>(from, from_step, to, to_step, values);
    case 2: return copy_strided<2>(from, from_step, to, to_step, values);
    case 4: return copy_strided<4>(from, from_step, to, to_step, values);
    case 8: return copy_strided<8>(from, from_step, to, to_step, values);
    default: return copy_strided<16>(from, from_step, to, to_step, values);
  }
}

}  // namespace

bool View::dense() const {
  const View packed = dense_view(data, type, box, order);
  return std::all_of(order.begin(), order.end(),
                     [&](Role role) { return size(role) <= 1 || stride[role] == packed.stride[role]; });
}

View dense_view(void* data, Type type, const Box& box, const Order& order) {
  return strided_view(data, type, box, order, false);
}

View pitched_view(void* data, Type type, const Box& box, const Order& order) {
  return strided_view(data, type, box, order, true);
}

View part_view(View view, Index part) {
  view.type = view.type.as_real();
  view.data += part * view.type.bytes();
  for (const Role role : all_roles) view.stride[role] *= 2;
  return view;
}

View doubled_view(const View& view, Role adjacent) {
  View real = part_view(view, 0);
  real.stride[adjacent] = 1;
  real.box[adjacent] = {2 * view.box[adjacent].begin, 2 * view.box[adjacent].end};
  return real;
}

Index span_bytes(const View& view) {
  if (count(view.box) == 0) return 0;
  Index values = 1;
  for (const Role role : all_roles) values = std::max(values, view.size(role) * view.stride[role]);
  return values * view.type.bytes();
}

void copy_values(const View& from, const View& to) {
  if (count(to.box) == 0) return;
  const Role fast = fastest_role(to.order, to.shape());
  const Order order = with_fastest(to.order, fast);
  const std::byte* source = from.slice(to.box).data;
  const Index bytes = to.type.bytes();
  for (Index i = 0; i < to.size(order[0]); ++i) {
    for (Index j = 0; j < to.size(order[1]); ++j) {
      copy_row(source + bytes * (i * from.stride[order[0]] + j * from.stride[order[1]]), from.stride[fast],
               to.data + bytes * (i * to.stride[order[0]] + j * to.stride[order[1]]), to.stride[fast], to.size(fast),
               bytes);
    }
  }
}

}  // namespace framepipe
