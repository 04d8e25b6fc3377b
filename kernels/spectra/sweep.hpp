// For the light work between transforms. A job has a `size` of three extents, and `job(a, b, c)` does one independent
// item. Neighbours in `c` are neighbouring threads on a GPU and SIMD lanes on a CPU, which prefers a job's
// `whole_row(a, b)`.
#pragma once

#include <array>

#include "kernels/runtime/context.hpp"

namespace framepipe::fft {

using Extents = std::array<Index, 3>;

/// Both are compiled for the jobs that sweep_jobs.hpp lists.
template <class Job>
void sweep_on_cpu(const Job& job);
template <class Job>
void sweep_on_gpu(Context& context, const Job& job);

template <class Job>
void sweep(Context& context, const Job& job) {
  FRAMEPIPE_ON_BACKEND(context, sweep_on_cpu(job), sweep_on_gpu(context, job));
}

}  // namespace framepipe::fft
