// Two views of one shape as three nested loops, for kernels that go value by value.
#pragma once

#include "kernels/runtime/lines.hpp"

namespace framepipe {

/// A value's indices in the whole array.
using Position = PerRole<Index>;

/// Dimension 2 is the innermost loop.
struct Walk {
  const std::byte* in;
  std::byte* out;
  std::array<Index, 3> size;
  std::array<Index, 3> in_stride;
  std::array<Index, 3> out_stride;
  std::array<Role, 3> role;
  Position origin;

  FRAMEPIPE_HD Index rows() const { return size[0] * size[1]; }

  template <class T>
  FRAMEPIPE_HD const T* in_at(Index i, Index j, Index k = 0) const {
    return reinterpret_cast<const T*>(in) + i * in_stride[0] + j * in_stride[1] + k * in_stride[2];
  }
  template <class T>
  FRAMEPIPE_HD T* out_at(Index i, Index j, Index k = 0) const {
    return reinterpret_cast<T*>(out) + i * out_stride[0] + j * out_stride[1] + k * out_stride[2];
  }

  FRAMEPIPE_HD Position position(Index i, Index j, Index k) const {
    const auto along = [&](Role wanted) { return role[2] == wanted ? k : role[1] == wanted ? j : i; };
    return {origin.frame + along(Role::frame), origin.vector + along(Role::vector),
            origin.sample + along(Role::sample)};
  }

  int dimension(Role wanted) const { return role[2] == wanted ? 2 : role[1] == wanted ? 1 : 0; }
};

/// Loops in the given order of roles. Positions are those of `out`.
Walk walk_of(const View& in, const View& out, const Order& roles);

/// Loops in the memory order of `out`.
Walk walk_of(const View& in, const View& out);

/// Joins rows that follow each other in both views into longer ones. Positions lose their meaning.
Walk merged(Walk walk);

/// Whether `values` adjacent values at a time can be moved with one aligned access, from the start of every row.
bool rows_aligned(const std::byte* data, const Walk& walk, const std::array<Index, 3>& stride, Index value_bytes,
                  Index values);

}  // namespace framepipe
