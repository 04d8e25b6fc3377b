#pragma once

#include "base/coding.hpp"

namespace framepipe {

/// float32 where that holds the stored type exactly and keeps its steps apart after calibration, else float64.
Scalar sufficient_precision(Scalar stored, const Decoding& decoding);

}  // namespace framepipe
