// Pointwise operations that change the type of the values, or depend on their position.
#pragma once

#include <cstdint>

#include "kernels/levels/levels.hpp"

namespace framepipe {

/// Any function but `sign` of complex data, or `phase` of real data. The result is real.
std::shared_ptr<const Operation> real_function(const ArrayInfo& array, ValueFunction function);
/// The function of an operation that `real_function` made; nothing for any other.
std::optional<ValueFunction> real_function_of(const Operation& operation);

/// Adds Gaussian noise; to complex values, `sigma` in each part.
std::shared_ptr<const Operation> add_noise(const ArrayInfo& array, double sigma, std::uint64_t seed);

/// Multiplies point i by exp(-2 pi i (first_cycles + i * cycles_per_point)). The result is complex.
std::shared_ptr<const Operation> mix_down(const ArrayInfo& array, Role along, double first_cycles,
                                          double cycles_per_point);

/// Multiplies by one complex factor, or by one per point `along`. The result is complex.
std::shared_ptr<const Operation> complex_gain(const ArrayInfo& array, Role along, const std::vector<double>& real,
                                              const std::vector<double>& imaginary);

}  // namespace framepipe
