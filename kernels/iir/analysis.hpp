// What the frequency response of a cascade of stable sections says about how to run it.
#pragma once

#include "kernels/iir/section.hpp"

namespace framepipe {

/// The same filter, ordered and scaled so that no signal between two sections is much larger than the others.
Sections balanced(Sections sections);

/// The points after which the impulse response has fallen below `rounding` of the whole.
Index decay_length(const Sections& sections, double rounding);

/// An estimate of the relative error of float32 arithmetic, on white noise or on a constant. The states are set from
/// more exact ones after each `run` points.
double float32_error(const Sections& sections, double run);

}  // namespace framepipe
