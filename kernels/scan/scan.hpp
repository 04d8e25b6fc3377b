// Operations that accumulate along each line.
#pragma once

#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// `scipy.integrate.cumulative_trapezoid(x, dx=step, initial=0)`. Real or complex.
std::shared_ptr<const Operation> integrate(const ArrayInfo& array, Role along, double step);

/// `numpy.unwrap(x, period=period)`. Real only.
std::shared_ptr<const Operation> unwrap(const ArrayInfo& array, Role along, double period);

/// angle(sum of x[i+1] * conj(x[i])) / (2 pi step): one real point per complex line.
std::shared_ptr<const Operation> mean_frequency(const ArrayInfo& array, Role along, double step);

}  // namespace framepipe
