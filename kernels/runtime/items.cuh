// The GPU half of items.hpp: one thread for each item.
#pragma once

#include "kernels/runtime/gpu.cuh"
#include "kernels/runtime/items.hpp"

namespace framepipe {

template <class Job>
__global__ void do_items(const Job job) {
  const Index item = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (item < job.size()) job(item);
}

template <class Job>
void run_items_gpu(Context& context, const Job& job) {
  constexpr int threads = 256;
  gpu_of(context).launch(do_items<Job>, blocks_for(job.size(), threads), threads, 0, job);
}

}  // namespace framepipe

/// For a job that is a template on the precision.
#define FRAMEPIPE_GPU_ITEMS(Job)                                       \
  template void framepipe::run_items_gpu(Context&, const Job<float>&); \
  template void framepipe::run_items_gpu(Context&, const Job<double>&)
