// A thread takes a few items of one row, so that finding the row costs little and several loads are in flight.
#include <bit>

#include "kernels/runtime/gpu.cuh"
#include "kernels/spectra/sweep_jobs.hpp"

namespace framepipe::fft {
namespace {

constexpr int threads = 256;
constexpr int items_per_thread = 8;

template <class Job>
__global__ void __launch_bounds__(threads) sweep_rows(const __grid_constant__ Job job, unsigned pieces) {
  const Index row = Index{blockIdx.x / pieces} * blockDim.y + threadIdx.y;
  if (row >= job.size[0] * job.size[1]) return;
  const Index a = row / job.size[1];
  const Index b = row - a * job.size[1];
  const auto columns = static_cast<int>(job.size[2]);
  const auto step = static_cast<int>(pieces * blockDim.x);
  for (auto c = static_cast<int>(blockIdx.x % pieces * blockDim.x + threadIdx.x); c < columns; c += step) job(a, b, c);
}

}  // namespace

template <class Job>
void sweep_on_gpu(Context& context, const Job& job) {
  const Index columns = job.size[2];
  const Index wanted = std::max(std::min<Index>(columns, 32), ceil_div(columns, items_per_thread));
  const unsigned width = std::bit_ceil(static_cast<unsigned>(std::min<Index>(wanted, threads)));
  const unsigned pieces = blocks_for(columns, width * items_per_thread);
  gpu_of(context).launch(sweep_rows<Job>, blocks_for(job.size[0] * job.size[1], threads / width) * pieces,
                         dim3(width, threads / width), 0, job, pieces);
}

#define FRAMEPIPE_INSTANTIATE(Job) template void sweep_on_gpu(Context&, const Job&);
FRAMEPIPE_SWEEP_JOBS(FRAMEPIPE_INSTANTIATE)

}  // namespace framepipe::fft
