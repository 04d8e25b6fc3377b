#pragma once

#include "base/coding.hpp"
#include "kernels/runtime/map.hpp"
#include "kernels/runtime/operation.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe::gaps {

template <class V>
struct Zero {
  using In = V;
  using Out = V;
  int* found;
  int seen = 0;

  FRAMEPIPE_HD V operator()(V x) {
    seen |= is_missing(x) ? 1 : 0;
    return is_missing(x) ? V{} : x;
  }
  FRAMEPIPE_HD void flush() const {
    if (seen != 0) *found = 1;
  }
};

template <class V>
struct Restore {
  using In = V;
  using Out = V;
  Frames<const std::byte> source;  ///< Strides in bytes.
  Type source_type;
  Position source_origin;
  Role role;
  Operation::Ratio ratio;

  FRAMEPIPE_HD V operator()(V y, const Position& at) const {
    const auto index = [&](Role r) {
      const Index scaled = r == role ? at[r] * ratio.down : at[r];
      return (r == role && ratio.up != 1 ? scaled / ratio.up : scaled) - source_origin[r];
    };
    const auto* x =
        reinterpret_cast<const RealOf<V>*>(&source(index(Role::frame), index(Role::vector), index(Role::sample)));
    return is_missing(x[0]) || (source_type.complex && is_missing(x[1])) ? missing_value<V>() : y;
  }
};

template <class V>
Restore<V> make_restore(const View& in, Role role, Operation::Ratio ratio) {
  Frames<const std::byte> source = frames_of<const std::byte>(in);
  for (const Role r : all_roles) source.stride[r] *= in.type.bytes();
  return {source, in.type, corner(in.box), role, ratio};
}

/// Stored numbers that are NaN or marked.
Index count_marked_cpu(const View& stored, const MissingMarks& marks);
void zero_cpu(const View& in, const View& out, int* found);
void zero_gpu(Context& context, const View& in, const View& out, int* found);
void restore_cpu(const View& in, const View& out, Role role, Operation::Ratio ratio);
void restore_gpu(Context& context, const View& in, const View& out, Role role, Operation::Ratio ratio);

}  // namespace framepipe::gaps
