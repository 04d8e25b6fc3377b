// What a Fourier transform does to the description of a signal.
#pragma once

#include "pipeline/chain.hpp"

namespace framepipe {

/// Comes before an operation that transforms the first `used` points of each line, which must be evenly spaced.
void begin_transform(Chain& chain, Role along, Index used);

/// Turns an axis into the frequencies of `size` points, of which bin `first` comes first.
void make_frequencies(Axis& axis, Index size, Index first);

/// The bins of real lines from the option `low` to the option `high`, both included. Refuses a band without any.
Range frequency_band(const Chain& chain, const Frequency& lowest, const Frequency& highest, Role along);

}  // namespace framepipe
