#pragma once

#include <cstdint>

#include "kernels/runtime/context.hpp"
#include "kernels/runtime/map.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe::copying {

/// Calls `f` with a type of that size: values are moved without being looked at.
template <class F>
void with_bits(Index bytes, const F& f) {
  switch (bytes) {
    case 1: return f(std::uint8_t{});
    case 2: return f(std::uint16_t{});
    case 4: return f(std::uint32_t{});
    case 8: return f(std::uint64_t{});
    default: return f(Complex<double>{});
  }
}

template <class T>
struct Gather {
  using In = T;
  using Out = T;
  Frames<const T> from;
  Position from_origin;
  Role role;
  const Index* indices;

  FRAMEPIPE_HD T operator()(T /*old*/, const Position& at) const {
    const auto source = [&](Role r) { return (r == role ? indices[at[r]] : at[r]) - from_origin[r]; };
    return from(source(Role::frame), source(Role::vector), source(Role::sample));
  }
};

template <class T>
Gather<T> make_gather(const View& from, Role role, const Index* indices) {
  return {frames_of<const T>(from), corner(from.box), role, indices};
}

/// In the walk of a transposition, dimension 1 is adjacent in the input and dimension 2 in the output.
void transpose_cpu(const Walk& walk, Index value_bytes);
void transpose_gpu(Context& context, const Walk& walk, Index value_bytes);
void copy_gpu(Context& context, const View& from, const View& to);
void split_gpu(Context& context, const View& from, const std::array<View, 2>& parts);
void join_gpu(Context& context, const std::array<View, 2>& parts, const View& to);
void gather_cpu(const View& from, const View& to, Role role, const Index* indices);
void gather_gpu(Context& context, const View& from, const View& to, Role role, const Index* indices);

}  // namespace framepipe::copying
