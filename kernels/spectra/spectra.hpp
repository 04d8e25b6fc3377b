// The operations that are built on Fourier transforms.
#pragma once

#include <complex>
#include <vector>

#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// `rfft` of real lines or `fft` of complex ones, cut or padded to `size`. `centred` puts 0 Hz in the middle.
std::shared_ptr<const Operation> spectrum(const ArrayInfo& array, Role along, Index size, bool centred);

/// The analytic signal of real lines, or its magnitude, computed with `pad` zeros after each.
std::shared_ptr<const Operation> analytic_signal(const ArrayInfo& array, Role along, Index pad, bool magnitude);

/// Gives the bins in `band` a magnitude of 1 and clears the others. Real data only.
std::shared_ptr<const Operation> whiten(const ArrayInfo& array, Role along, Range band);
/// Divides them by the moving mean of the magnitude over `window` bins instead.
std::shared_ptr<const Operation> whiten_smoothly(const ArrayInfo& array, Role along, Range band, Index window);

/// y[k] = sum of taps[j] * x[k + advance - j], by overlap-save. Complex taps give a complex result.
std::shared_ptr<const Operation> convolve(const ArrayInfo& array, Role along,
                                          const std::vector<std::complex<double>>& taps, bool complex_taps,
                                          Index advance);

/// Welch's density from segments of `size` that start `hop` apart, for points `step` apart.
std::shared_ptr<const Operation> power_density(const ArrayInfo& array, Role along, Index size, Index hop, double step);

/// Each vector against vector `reference` of its frame, for lags from -`max_lag` to `max_lag`.
std::shared_ptr<const Operation> correlate(const ArrayInfo& array, Index reference, Index max_lag);

}  // namespace framepipe
