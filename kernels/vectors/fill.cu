// Copies a block, and mends its missing values from their neighbours. Where samples are adjacent, a dead vector keeps
// whole warps busy, so each thread mends its own run. Else it would leave one thread working, so its warp helps.
#include "kernels/runtime/gpu.cuh"
#include "kernels/vectors/neighbours.hpp"
#include "kernels/vectors/runs.hpp"

namespace framepipe::vectors {
namespace {

constexpr int threads = 256;
constexpr int warp_size = 32;

template <class T>
struct WeightedSum {
  T sum = 0;
  T weight = 0;

  __device__ void add(T value, T own_weight) {
    if (is_missing(value)) return;
    sum += own_weight * value;
    weight += own_weight;
  }
};

template <class T>
struct Mender {
  Runs runs;
  Frames<const T> in;
  Frames<T> out;
  NearFill<T> fill;

  __device__ void settle(const Runs::Run& run, int j, WeightedSum<T> near) const {
    const Index sample = run.first + j * runs.step;
    if (j >= run.size || !is_missing(in(run.frame, run.vector, sample))) return;
    if (near.weight >= fill.least_weight) {
      out(run.frame, run.vector, sample) = near.sum / near.weight;
    } else {
      fill.unsettled[run.frame * in.size.sample + sample] = 1;
    }
  }

  __device__ void mend_alone(const Runs::Run& run) const {
    WeightedSum<T> near[Runs::length];
    for (Index k = fill.near.starts[run.vector]; k < fill.near.starts[run.vector + 1]; ++k) {
      T other[Runs::length];
      runs.load(in, run, fill.near.vectors[k], other);
#pragma unroll
      for (int j = 0; j < Runs::length; ++j) near[j].add(other[j], fill.weights[k]);
    }
#pragma unroll
    for (int j = 0; j < Runs::length; ++j) settle(run, j, near[j]);
  }

  /// A few lanes share the neighbours at each of the run's samples.
  __device__ void mend_together(const Runs::Run& run) const {
    constexpr int sharers = warp_size / Runs::length;
    const int j = threadIdx.x % warp_size / sharers;
    const T* column = &in(run.frame, 0, run.first + min(j, run.size - 1) * runs.step);
    const Index first = fill.near.starts[run.vector];
    const auto count = static_cast<int>(fill.near.starts[run.vector + 1] - first);
    WeightedSum<T> near;
#pragma unroll 4
    for (int k = threadIdx.x % sharers; k < count; k += sharers) {
      near.add(column[fill.near.vectors[first + k] * in.stride.vector], fill.weights[first + k]);
    }
    for (int gap = 1; gap < sharers; gap *= 2) {
      near.sum += __shfl_xor_sync(~0U, near.sum, gap);
      near.weight += __shfl_xor_sync(~0U, near.weight, gap);
    }
    if (threadIdx.x % sharers == 0) settle(run, j, near);
  }
};

template <class T>
__global__ void __launch_bounds__(threads) copy_and_mend(const Mender<T> mender) {
  const Index item = Index{blockIdx.x} * threads + threadIdx.x;
  Runs::Run run{};
  bool lacks = false;
  if (item < mender.runs.size()) {
    run = mender.runs[item];
    T x[Runs::length];
    mender.runs.load(mender.in, run, run.vector, x);
    mender.runs.store(mender.out, run, x);
    for (const T value : x) lacks = lacks || is_missing(value);
  }
  if (mender.runs.step > 1) {
    if (lacks) mender.mend_alone(run);
    return;
  }
  __syncwarp();
  for (unsigned left = __ballot_sync(~0U, lacks); left != 0; left &= left - 1) {
    const auto theirs = [&](auto value) { return __shfl_sync(~0U, value, __ffs(left) - 1); };
    mender.mend_together({theirs(run.frame), theirs(run.vector), theirs(run.first), theirs(run.size)});
  }
}

}  // namespace

template <class T>
void fill_on_gpu(Context& context, const Call& call, const NearFill<T>& fill) {
  const Mender<T> mender{Runs(call.in), frames_of<const T>(call.in), frames_of<T>(call.out), fill};
  gpu_of(context).launch(copy_and_mend<T>, blocks_for(mender.runs.size(), threads), threads, 0, mender);
}

template void fill_on_gpu(Context&, const Call&, const NearFill<float>&);
template void fill_on_gpu(Context&, const Call&, const NearFill<double>&);

}  // namespace framepipe::vectors
