// CFAR by rank on the GPU: a thread searches for one cell, with the training cells in its registers if they fit.
#include "kernels/cfar/ranked.hpp"
#include "kernels/runtime/gpu.cuh"

namespace framepipe::ring {
namespace {

constexpr int threads = 128;

/// Turns the bits of a number into an integer of the same order, and back.
template <class Key>
__device__ Key ordered(Key bits) {
  return bits < 0 ? bits ^ std::numeric_limits<Key>::max() : bits;
}

/// With `Held` of 0, each count loads the cells anew.
template <class T, int Held>
__global__ void __launch_bounds__(threads) rank_cells(const RankedJob<T> job) {
  using Key = std::conditional_t<sizeof(T) == 4, int, long long>;
  const Index number = Index{blockIdx.x} * threads + threadIdx.x;
  const Index line = number / job.size[2];
  const Index frame = line / job.size[1];
  if (frame >= job.size[0]) return;
  const Index row = line - frame * job.size[1];
  const Index x = number - line * job.size[2];
  const T* centre = job.centres + frame * job.in_stride[0] + row * job.in_stride[1] + x;
  T held[Held > 0 ? Held : 1];
  const auto each_cell = [&](auto visit) {
    if constexpr (Held > 0) {
#pragma unroll
      for (int i = 0; i < Held; ++i) visit(held[i]);
    } else {
#pragma unroll 8
      for (int i = 0; i < job.cells; ++i) visit(centre[job.offsets[i]]);
    }
  };
  if constexpr (Held > 0) {
#pragma unroll
    for (int i = 0; i < Held; ++i) {
      const T cell = centre[job.offsets[min(i, job.cells - 1)]];
      held[i] = i < job.cells ? cell : missing_value<T>();
    }
  }
  // A comparison that gives a float, and a sum of those, go to different units.
  const auto count_up_to = [&](T level) {
    float count = 0;
    each_cell([&](T cell) { count += cell <= level ? 1.0F : 0.0F; });
    return static_cast<int>(count);
  };

  constexpr T infinity = std::numeric_limits<T>::infinity();
  T smallest = infinity;
  T largest = -infinity;
  each_cell([&](T cell) { smallest = fmin(smallest, cell), largest = fmax(largest, cell); });
  const int present = count_up_to(infinity);
  const int place = place_of(job.rank, present);
  Key low = ordered(__builtin_bit_cast(Key, smallest));
  Key high = ordered(__builtin_bit_cast(Key, largest));
  while (low < high) {
    const Key middle = (low & high) + ((low ^ high) >> 1);
    const int count = count_up_to(__builtin_bit_cast(T, ordered(middle)));
    if (count <= place) low = count + 1 < place ? middle + 1 : middle;
    if (count + 1 >= place) high = middle;
  }
  const T level = __builtin_bit_cast(T, ordered(low));
  const bool above = count_up_to(level) < place;
  T ranked = above ? infinity : -infinity;
  if (above) {
    each_cell([&](T cell) { ranked = cell > level ? fmin(ranked, cell) : ranked; });
  } else {
    each_cell([&](T cell) { ranked = cell <= level ? fmax(ranked, cell) : ranked; });
  }
  job.out[frame * job.out_stride[0] + row * job.out_stride[1] + x] = job.result(*centre, ranked, present);
}

}  // namespace

template <class T>
void rank_on_gpu(Context& context, const RankedJob<T>& job) {
  auto* kernel = rank_cells<T, 0>;
  if constexpr (sizeof(T) == 4) {
    if (job.cells <= 216) kernel = rank_cells<T, 216>;
    if (job.cells <= 144) kernel = rank_cells<T, 144>;
    if (job.cells <= 108) kernel = rank_cells<T, 108>;
    if (job.cells <= 80) kernel = rank_cells<T, 80>;
    if (job.cells <= 50) kernel = rank_cells<T, 50>;
    if (job.cells <= 32) kernel = rank_cells<T, 32>;
  }
  gpu_of(context).launch(kernel, blocks_for(job.size[0] * job.size[1] * job.size[2], threads), threads, 0, job);
}

template void rank_on_gpu(Context&, const RankedJob<float>&);
template void rank_on_gpu(Context&, const RankedJob<double>&);

}  // namespace framepipe::ring
