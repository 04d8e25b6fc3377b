// The table of fusion rules, and its application to a chain.
#pragma once

#include "kernels/fusion/rule.hpp"

namespace framepipe {

const std::vector<FusionRule>& fusion_rules();

struct Fused {
  std::shared_ptr<const Operation> operation;
  Operations parts;     ///< What runs in its place around gaps.
  Operations replaced;  ///< The chain's operations that it stands for: the parts, and any that a rule left out.
  std::vector<std::string> rules;  ///< Those that fired.
};

/// The same result in as few operations as the back end has. `missing` says whether the input can hold missing values.
/// With `keep_cuts`, no rule fires whose result needs whole lines where neither of its parts did, or can no longer
/// gather a reduction block by block.
std::vector<Fused> fused(const Operations& operations, Backend backend, bool missing, bool keep_cuts = false);

}  // namespace framepipe
