// Between stored numbers and values: widening, calibration and missing marks on the way in, rounding on the way out.
#pragma once

#include <atomic>

#include "base/coding.hpp"
#include "kernels/runtime/call.hpp"

namespace framepipe {

/// Null if the stored numbers already are the values.
std::shared_ptr<const Operation> decode(const ArrayInfo& stored, const Decoding& decoding, Scalar precision);
/// Whether an operation is one that `decode` made.
bool decodes(const Operation& operation);
/// Whether it is, and changes nothing but the type.
bool only_widens(const Operation& operation);

/// What the output's type could not hold, in one run.
struct Losses {
  /// If no integer is this large, rounding has changed the values by 2% or more.
  static constexpr int few_counts = 16;

  std::atomic<Index> clipped{0};  ///< To an integer type's range, or to infinity.
  std::atomic<Index> missing{0};
  std::atomic<bool> rounded{false};      ///< Whether any value was not a whole number of counts.
  std::atomic<bool> large{false};        ///< Whether any reached `few_counts`.
  std::shared_ptr<RoundingGauge> gauge;  ///< If set, it is shown every value.
};

/// Null if the values already are the stored numbers. It reports to `Call::losses`.
std::shared_ptr<const Operation> encode(const ArrayInfo& values, const Encoding& encoding);

}  // namespace framepipe
