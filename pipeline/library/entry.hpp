// The border between a caller and the library.
#pragma once

#include "base/run.hpp"
#include "kernels/runtime/devices.hpp"
#include "pipeline/failure.hpp"
#include "pipeline/library/own_step.hpp"

namespace framepipe {

/// Throws UsageError for limits that cannot be kept.
Limits limits_of(const RunOptions& options);

/// Does `work` as one run, leaves the calling thread as it found it, and turns what is thrown into an `Error`.
template <class Work>
auto as_run(const RunOptions& options, const Work& work) {
  try {
    const Run run(limits_of(options));
    const CurrentGpuGuard callers_gpu;
    return work();
  } catch (const OwnStepFailure& failure) {
    std::rethrow_exception(failure.exception);
  } catch (const std::exception& error) {
    throw as_error(error);
  }
}

}  // namespace framepipe
