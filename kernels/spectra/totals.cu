#include <algorithm>
#include <bit>

#include "kernels/runtime/gpu.cuh"
#include "kernels/spectra/totals.hpp"

namespace framepipe::fft {
namespace {

constexpr int threads = 512;

/// x runs over the scalars of all lines, and y shares out the pieces.
template <class T>
__global__ void __launch_bounds__(threads) add_up(const Totals<T> totals) {
  __shared__ double sums[threads];
  const Index number = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  const Index line = number / totals.width;
  const Index place = number - line * totals.width;
  const bool active = line < totals.lines;
  sums[threadIdx.y * blockDim.x + threadIdx.x] = active ? totals.sum(line, place, threadIdx.y, blockDim.y) : 0;
  __syncthreads();
  if (!active || threadIdx.y > 0) return;
  double total = 0;
  for (unsigned y = 0; y < blockDim.y; ++y) total += sums[y * blockDim.x + threadIdx.x];
  totals.store(line, place, total);
}

}  // namespace

template <class T>
void add_up_gpu(Context& context, const Totals<T>& totals) {
  const unsigned sharing = std::bit_floor(static_cast<unsigned>(std::clamp<Index>(totals.pieces / 16, 1, 64)));
  const dim3 block(threads / sharing, sharing);
  gpu_of(context).launch(add_up<T>, blocks_for(totals.lines * totals.width, block.x), block, 0, totals);
}
template void add_up_gpu(Context&, const Totals<float>&);
template void add_up_gpu(Context&, const Totals<double>&);

}  // namespace framepipe::fft
