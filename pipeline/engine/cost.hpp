// Rough times, in seconds. They only have to rank cuts and back ends correctly.
#pragma once

#include "pipeline/engine/plan.hpp"

namespace framepipe {

/// Handing one block from thread to thread, and launching its kernels.
inline constexpr double block_seconds = 1e-4;

double compute_seconds(const Operation& operation, const Box& in, const Order& order, Backend backend);

/// Reading or writing a box of the array at `boundary`. `access` and `cache` matter only for `Place::outside`.
double transfer_seconds(const Boundary& boundary, const Box& box, Place place, const Access& access, Index cache);

/// Whether a box is one unbroken run of the array.
bool is_run(const Boundary& boundary, const Box& box);

}  // namespace framepipe
