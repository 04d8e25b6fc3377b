// For light work that is no map over values. A job has `size()` independent items, and `job(item)` does one.
#pragma once

#include "base/parallel.hpp"
#include "kernels/runtime/context.hpp"

namespace framepipe {

/// A .cu file that includes items.cuh must instantiate this for the job.
template <class Job>
void run_items_gpu(Context& context, const Job& job);

/// An item goes through about `values_each` values.
template <class Job>
void run_items(Context& context, const Job& job, Index values_each) {
  constexpr Index values_per_task = Index{1} << 17;
  const auto run_range = [&](Range items) {
    for (Index item = items.begin; item < items.end; ++item) job(item);
  };
  FRAMEPIPE_ON_BACKEND(context, parallel_ranges(job.size(), ceil_div(values_per_task, values_each), run_range),
                       run_items_gpu(context, job));
}

}  // namespace framepipe
