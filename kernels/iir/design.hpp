// IIR filters as SciPy designs them. Frequencies are in cycles per point, above 0 and below 0.5.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/iir/section.hpp"

namespace framepipe {

struct IirDesign {
  Sections sections;
  Index padding = 0;  ///< The points that `sosfiltfilt` adds at each end.
};

enum class Passband : std::uint8_t { lowpass, highpass, bandpass, bandstop };

/// `scipy.signal.butter`. Only the two band filters use `upper`.
IirDesign butterworth(Passband pass, Index order, double cutoff, double upper = 0);

/// `scipy.signal.iirnotch`. The width, frequency / q, must be below 0.5.
IirDesign notch(double frequency, double q);

/// From rows of b0 b1 b2 a0 a1 a2, with a0 other than 0.
IirDesign from_coefficients(std::span<const double> rows);

/// Whether both poles lie inside the unit circle.
bool is_stable(const Section<double>& section);

}  // namespace framepipe
