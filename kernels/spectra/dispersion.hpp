#pragma once

#include "kernels/runtime/call.hpp"

namespace framepipe {

/// With U the spectrum of a real vector: |mean over the vectors of exp(2 pi i * bin * distance * slowness) * U / |U||,
/// for the bins of `band`. Each slowness is one vector of the result. Vectors with no values are skipped.
Operations phase_shift_image(const ArrayInfo& array, Range band, std::vector<double> distances,
                             std::vector<double> slownesses);

}  // namespace framepipe
