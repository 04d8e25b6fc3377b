// Applies a function to every value, on the GPU. map.hpp describes the function objects.
#pragma once

#include <algorithm>

#include "kernels/runtime/gpu.cuh"
#include "kernels/runtime/map.hpp"

namespace framepipe {

/// N adjacent values that one instruction moves.
template <class T, int N>
struct alignas(sizeof(T) * N) Pack {
  T values[N];
};

namespace map_detail {

constexpr int threads = 256;

template <class F>
using Stored = std::conditional_t<std::is_void_v<typename F::Out>, typename F::In, typename F::Out>;

/// Each thread has this many loads in flight. Functions of the position are too long to be repeated as often.
template <class F>
constexpr int packs_per_thread = Positional<F> ? 2 : 4;

/// The rows lie end to end in slots, of which each block takes the same number, so that no length leaves threads idle.
struct Geometry {
  Index packs_per_row;
  Index slots_per_row;  ///< A few more than the packs, so that warps keep to whole sectors.
  SmallDivisor by_short_row;
  Index first_value;  ///< Of each row.
};

template <class F, int Width>
__global__ void __launch_bounds__(threads) map_kernel(const Walk walk, const Geometry geometry, F f) {
  using In = typename F::In;
  constexpr int packs = Width == 1 ? 4 : packs_per_thread<F>;
  const Index first_slot = Index{blockIdx.x} * threads * packs;
  const auto first_row = static_cast<unsigned>(first_slot / geometry.slots_per_row);
  const Index skipped = first_slot - first_row * geometry.slots_per_row;
  const bool short_rows = geometry.slots_per_row < threads * packs;

  Pack<In, Width> loaded[packs];
  unsigned i[packs], j[packs];
  Index k[packs];
  bool inside[packs];
#pragma unroll
  for (int p = 0; p < packs; ++p) {
    const Index slot = skipped + p * threads + threadIdx.x;
    const unsigned rows_on =
        short_rows ? geometry.by_short_row.quotient(static_cast<unsigned>(slot)) : slot >= geometry.slots_per_row;
    const unsigned row = first_row + rows_on;
    const Index pack = slot - rows_on * geometry.slots_per_row;
    i[p] = walk.size[0] == 1 ? 0 : row / static_cast<unsigned>(walk.size[1]);
    j[p] = row - i[p] * static_cast<unsigned>(walk.size[1]);
    k[p] = geometry.first_value + pack * Width;
    inside[p] = row < walk.rows() && pack < geometry.packs_per_row;
    if (inside[p]) loaded[p] = *reinterpret_cast<const Pack<In, Width>*>(walk.in_at<In>(i[p], j[p], k[p]));
  }
#pragma unroll
  for (int p = 0; p < packs; ++p) {
    if (!inside[p]) continue;
    if constexpr (std::is_void_v<typename F::Out>) {
#pragma unroll
      for (int e = 0; e < Width; ++e) call_at(f, loaded[p].values[e], walk, i[p], j[p], k[p] + e);
    } else {
      Pack<Stored<F>, Width> result;
#pragma unroll
      for (int e = 0; e < Width; ++e) result.values[e] = call_at(f, loaded[p].values[e], walk, i[p], j[p], k[p] + e);
      *reinterpret_cast<Pack<Stored<F>, Width>*>(walk.out_at<Stored<F>>(i[p], j[p], k[p])) = result;
    }
  }
  if constexpr (requires { f.flush(); }) f.flush();
}

/// Maps `packs` packs of each row, from `first_value` on.
template <int Width, class F>
void launch(GpuContext& gpu, const Walk& walk, Index first_value, Index packs, const F& f) {
  if (packs == 0) return;
  constexpr int per_block = threads * (Width == 1 ? 4 : packs_per_thread<F>);
  const Index slots = packs <= 2 ? packs : round_up(packs, packs <= 4 ? 4 : 8);
  gpu.launch(map_kernel<F, Width>, blocks_for(walk.rows() * slots, per_block), threads, 0, walk,
             Geometry{packs, slots, SmallDivisor(slots), first_value}, f);
}

}  // namespace map_detail

/// Values of up to 4 bytes go four at a time where rows are aligned. Larger ones fill the bus singly.
template <class F>
void map_on_gpu(GpuContext& gpu, const View& in, const View& out, const F& f) {
  using In = typename F::In;
  using Out = map_detail::Stored<F>;
  const Walk walk = walk_for<F>(in, out);
  Index done = 0;
  if constexpr (sizeof(In) <= 4 && sizeof(Out) <= 4) {
    if (rows_aligned(walk.in, walk, walk.in_stride, sizeof(In), 4) &&
        rows_aligned(walk.out, walk, walk.out_stride, sizeof(Out), 4)) {
      map_detail::launch<4>(gpu, walk, 0, walk.size[2] / 4, f);
      done = walk.size[2] / 4 * 4;
    }
  }
  map_detail::launch<1>(gpu, walk, done, walk.size[2] - done, f);
}

}  // namespace framepipe
