#pragma once

#include "kernels/spectra/all_pairs_jobs.hpp"
#include "kernels/spectra/dispersion_jobs.hpp"
#include "kernels/spectra/smooth_whitening_jobs.hpp"
#include "kernels/spectra/stolt_mapping.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
// clang-format off
/// Calls `X(job)` for each job of `sweep`.
#define FRAMEPIPE_SWEEP_JOBS_IN(X, T) \
  X(StoltMapping<T>) X(DivideByLevels<T>) X(PackSources<T>) X(WeighPairs<T>) X(MirrorPairs<T>) \
  X(TakePhases<T>) X(SteeringTerms<T>) X(TakeCoherence<T>)
// clang-format on
#define FRAMEPIPE_SWEEP_JOBS(X) FRAMEPIPE_SWEEP_JOBS_IN(X, float) FRAMEPIPE_SWEEP_JOBS_IN(X, double)
// NOLINTEND(bugprone-macro-parentheses)
