// Between stored numbers and values: widening, calibration and missing marks on the way in, rounding on the way out.
#pragma once

#include <atomic>

#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// Null if the stored numbers already are the values.
std::shared_ptr<const Operation> decode(const ArrayInfo& stored, const Decoding& decoding, Scalar precision);

/// What an integer output could not hold.
struct Losses {
  std::atomic<Index> clipped{0};
  std::atomic<Index> missing{0};
};

/// Null if the values already are the stored numbers.
std::shared_ptr<const Operation> encode(const ArrayInfo& values, const Encoding& encoding,
                                        std::shared_ptr<Losses> losses);

}  // namespace framepipe
