// For the light steps around a cascade. A job has Lines `out`, and `write(line, point)` gives one of their values.
#pragma once

#include "kernels/runtime/items.hpp"

namespace framepipe {

/// The job's points as items, in the order of memory.
template <class Job>
struct EachPoint {
  Job job;

  FRAMEPIPE_HD Index size() const { return job.out.count() * job.out.length; }
  FRAMEPIPE_HD Index width() const { return job.out.rows() ? job.out.length : job.out.count(); }
  FRAMEPIPE_HD void write(Index slow, Index fast) const {
    job.write(job.out.rows() ? slow : fast, job.out.rows() ? fast : slow);
  }
  FRAMEPIPE_HD void operator()(Index item) const { write(item / width(), item % width()); }
};

template <class Job>
void write_each_point(Context& context, const Job& job) {
  const EachPoint<Job> points{job};
  // A division for each item would take the CPU longer than the item does.
  const auto in_loops = [&] {
    const Index runs = job.out.rows() ? job.out.count() : job.out.length;
    for (Index slow = 0; slow < runs; ++slow) {
      for (Index fast = 0; fast < points.width(); ++fast) points.write(slow, fast);
    }
  };
  FRAMEPIPE_ON_BACKEND(context, in_loops(), run_items_gpu(context, points));
}

}  // namespace framepipe
