// For the light steps around a cascade. A job has Lines `out`, and `write(line, point)` gives one of their values.
#pragma once

#include "kernels/runtime/context.hpp"

namespace framepipe {

template <class Job>
void write_each_point_cpu(const Job& job) {
  const bool rows = job.out.rows();
  for (Index slow = 0; slow < (rows ? job.out.count() : job.out.length); ++slow) {
    for (Index fast = 0; fast < (rows ? job.out.length : job.out.count()); ++fast) {
      job.write(rows ? slow : fast, rows ? fast : slow);
    }
  }
}

template <class Job>
void write_each_point_gpu(Context& context, const Job& job);

template <class Job>
void write_each_point(Context& context, const Job& job) {
  FRAMEPIPE_ON_BACKEND(context, write_each_point_cpu(job), write_each_point_gpu(context, job));
}

}  // namespace framepipe
