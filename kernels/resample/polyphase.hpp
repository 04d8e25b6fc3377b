// The one operation behind direct FIR filters, resampling and shifts.
#pragma once

#include <string>
#include <vector>

#include "kernels/resample/forms.hpp"
#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// y[k] = sum of taps[j] * u[k * down + advance - j], where u is x with up - 1 zeros after each point.
struct Polyphase {
  std::vector<double> taps;     ///< One set for each advance, all of one length.
  std::vector<Index> advances;  ///< One; or, if up and down are 1, one per vector.
  Index up = 1;
  Index down = 1;
  bool hold_ends = false;  ///< Beyond its ends a line repeats its end values, or else is zero.
  Table<Index> delays;     ///< For a shift, the whole points by which missing values move: one per advance.

  Index length() const { return std::ssize(taps) / std::ssize(advances); }
  bool per_vector() const { return advances.size() > 1; }
};

/// Lines of n real points become lines of ceil(n * up / down).
std::shared_ptr<const Operation> polyphase(std::string name, const ArrayInfo& input, Role along, Polyphase filter);

/// The filter of an operation that `polyphase` made; null for any other.
const Polyphase* polyphase_of(const Operation& operation);
/// The taps of such an operation in float32 that does not upsample, arranged for a call.
PhaseJob<float> phase_job_of(const Operation& operation, Context& context, const Call& call);

}  // namespace framepipe
