#include "kernels/iir/each_point.hpp"
#include "kernels/iir/marks.hpp"
#include "kernels/iir/padding.hpp"
#include "kernels/runtime/gpu.cuh"

namespace framepipe {
namespace {

template <class Job>
__global__ void write_points(const Job job) {
  const Index place = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (place >= job.out.count() * job.out.length) return;
  const bool rows = job.out.rows();
  const Index width = rows ? job.out.length : job.out.count();
  job.write(rows ? place / width : place % width, rows ? place % width : place / width);
}

}  // namespace

template <class Job>
void write_each_point_gpu(Context& context, const Job& job) {
  constexpr int threads = 256;
  gpu_of(context).launch(write_points<Job>, blocks_for(job.out.count() * job.out.length, threads), threads, 0, job);
}

template void write_each_point_gpu(Context&, const PaddingJob<float>&);
template void write_each_point_gpu(Context&, const PaddingJob<double>&);
template void write_each_point_gpu(Context&, const MarkJob<float>&);
template void write_each_point_gpu(Context&, const MarkJob<double>&);

}  // namespace framepipe
