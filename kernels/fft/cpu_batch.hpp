// The CPU's tile for any size and precision: a batch of rows in ordinary memory.
#pragma once

#include "kernels/fft/transform.hpp"

namespace framepipe::fft {

template <class T>
void run_in_batches(Context& context, const Transform& transform, const Job<T>& job);

/// The most that it needs for a job of up to `rows` rows, with the tables of its plan.
Index cpu_batch_bytes(const Transform& transform, Index rows, bool sums);

}  // namespace framepipe::fft
