#include "base/parallel.hpp"
#include "kernels/runtime/dispatch.hpp"
#include "kernels/spectra/sweep_jobs.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/spectra/sweep_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::fft::HWY_NAMESPACE {
namespace {

template <class Job>
void sweep_rows(const Job& shared, Range rows) {
  const Job job = shared;  // A copy, which the compiler knows that no store changes.
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Index a = row / job.size[1];
    const Index b = row % job.size[1];
    if constexpr (requires { job.whole_row(a, b); }) {
      job.whole_row(a, b);
    } else {
      const auto columns = static_cast<int>(job.size[2]);
      for (int c = 0; c < columns; ++c) job(a, b, c);
    }
  }
}

}  // namespace
}  // namespace framepipe::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe::fft {

template <class Job>
void sweep_on_cpu(const Job& job) {
  constexpr Index items_per_task = Index{1} << 16;
  parallel_ranges(job.size[0] * job.size[1], ceil_div(items_per_task, job.size[2]), [&](Range rows) {
    FRAMEPIPE_DISPATCH(sweep_rows<Job>)(job, rows);
  });
}

#define FRAMEPIPE_INSTANTIATE(Job) template void sweep_on_cpu(const Job&);
FRAMEPIPE_SWEEP_JOBS(FRAMEPIPE_INSTANTIATE)

}  // namespace framepipe::fft
#endif
