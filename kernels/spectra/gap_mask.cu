#include "kernels/runtime/gpu.cuh"
#include "kernels/spectra/gap_mask.hpp"

namespace framepipe::fft {
namespace {

template <class T>
__global__ void move_gaps(const GapMask<T> mask) {
  const Index word = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (word < mask.words.count() * mask.words.length) mask.move(word / mask.words.length, word % mask.words.length);
}

}  // namespace

template <class T>
void move_gaps_gpu(Context& context, const GapMask<T>& mask) {
  constexpr int threads = 256;
  gpu_of(context).launch(move_gaps<T>, blocks_for(mask.words.count() * mask.words.length, threads), threads, 0, mask);
}
template void move_gaps_gpu(Context&, const GapMask<float>&);
template void move_gaps_gpu(Context&, const GapMask<double>&);

}  // namespace framepipe::fft
