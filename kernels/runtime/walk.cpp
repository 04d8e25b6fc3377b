#include "kernels/runtime/walk.hpp"

namespace framepipe {

Walk walk_of(const View& in, const View& out, const Order& roles) {
  Walk walk{in.data, out.data, {}, {}, {}, roles, corner(out.box)};
  for (std::size_t d = 0; d < 3; ++d) {
    walk.size[d] = out.size(roles[d]);
    walk.in_stride[d] = in.stride[roles[d]];
    walk.out_stride[d] = out.stride[roles[d]];
  }
  return walk;
}

Walk walk_of(const View& in, const View& out) {
  const Role fastest = fastest_role(out.order, out.shape());
  const auto [outer, inner] = roles_across(out, fastest);
  return walk_of(in, out, {outer, inner, fastest});
}

Walk merged(Walk walk) {
  const auto continues = [&](std::size_t slow, std::size_t fast) {
    return walk.size[slow] == 1 || (walk.in_stride[slow] == walk.size[fast] * walk.in_stride[fast] &&
                                    walk.out_stride[slow] == walk.size[fast] * walk.out_stride[fast]);
  };
  const auto join = [&](std::size_t slow, std::size_t fast) {
    walk.size[fast] *= walk.size[slow];
    walk.size[slow] = 1;
  };
  if (continues(0, 1)) join(0, 1);
  if (continues(1, 2)) join(1, 2);
  return walk;
}

bool rows_aligned(const std::byte* data, const Walk& walk, const std::array<Index, 3>& stride, Index value_bytes,
                  Index values) {
  return stride[2] == 1 && reinterpret_cast<std::uintptr_t>(data) % (value_bytes * values) == 0 &&
         (walk.size[0] == 1 || stride[0] % values == 0) && (walk.size[1] == 1 || stride[1] % values == 0);
}

}  // namespace framepipe
