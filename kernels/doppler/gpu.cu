#include "kernels/doppler/maths.hpp"
#include "kernels/runtime/map.cuh"

namespace framepipe::flow {
namespace {

constexpr int threads = 256;

template <class T>
__global__ void __launch_bounds__(threads) run_pixels(const Pass<T> pass) {
  const Box& box = pass.to.box;
  const Index pixel = Index{blockIdx.x} * threads + threadIdx.x;
  const Index row = pixel / box.sample.size();
  const Index frame = row / box.vector.size();
  if (frame >= box.frame.size()) return;
  pass.template run<1>(box.frame.begin + frame, box.vector.begin + row - frame * box.vector.size(),
                       box.sample.begin + pixel - row * box.sample.size());
}

}  // namespace

template <class T>
void run_on_gpu(Context& context, const Pass<T>& pass) {
  gpu_of(context).launch(run_pixels<T>, blocks_for(count(pass.to.box), threads), threads, 0, pass);
}
template void run_on_gpu(Context&, const Pass<float>&);
template void run_on_gpu(Context&, const Pass<double>&);

template <class T>
void keep_strong_on_gpu(Context& context, const View& in, const View& out, const KeepStrong<T>& keep) {
  map_on_gpu(gpu_of(context), in, out, keep);
}
template void keep_strong_on_gpu(Context&, const View&, const View&, const KeepStrong<float>&);
template void keep_strong_on_gpu(Context&, const View&, const View&, const KeepStrong<double>&);

}  // namespace framepipe::flow
