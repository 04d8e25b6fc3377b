#pragma once

#include "kernels/runtime/call.hpp"

namespace framepipe {

/// From spectra along the samples to |mean over the vectors of exp(2 pi i * bin * distance * slowness) * U / |U||, for
/// the bins of `band`. Each slowness is one vector of the result. Vectors with no values are skipped.
std::shared_ptr<const Operation> phase_shift_image(const ArrayInfo& spectra, Range band, std::vector<double> distances,
                                                   std::vector<double> slownesses);

}  // namespace framepipe
