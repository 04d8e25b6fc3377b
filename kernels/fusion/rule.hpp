// A fusion rule turns two neighbouring operations into one with the same result and fewer trips through memory.
#pragma once

#include "kernels/runtime/operation.hpp"

namespace framepipe {

struct Neighbours {
  std::shared_ptr<const Operation> first;
  std::shared_ptr<const Operation> second;
  Backend backend = Backend::cpu;
  bool missing = true;  ///< Whether the chain's input can hold missing values.

  /// Null if the operation is of another class.
  template <class Kind>
  std::shared_ptr<const Kind> first_as() const {
    return std::dynamic_pointer_cast<const Kind>(first);
  }
  template <class Kind>
  std::shared_ptr<const Kind> second_as() const {
    return std::dynamic_pointer_cast<const Kind>(second);
  }
  std::string joined_name() const { return first->name() + "+" + second->name(); }
};

struct FusionRule {
  using Pattern = bool (*)(const Neighbours&);
  using Rewrite = std::shared_ptr<const Operation> (*)(const Neighbours&);
  /// Stands for the rewrite that only leaves out the first operation. Such rules go first, and see nothing fused.
  static constexpr Rewrite drop_first = nullptr;

  const char* name;
  Pattern matches;
  Rewrite rewrite;
};

/// The rule for operations that are templates on the precision. `Rule<T>` has a static `matches` and `rewrite`.
template <template <class> class Rule>
FusionRule in_either_precision(const char* name) {
  return {name, [](const Neighbours& pair) { return Rule<float>::matches(pair) || Rule<double>::matches(pair); },
          [](const Neighbours& pair) {
            return Rule<float>::matches(pair) ? Rule<float>::rewrite(pair) : Rule<double>::rewrite(pair);
          }};
}

#define FRAMEPIPE_FUSION(function) FusionRule function();
#include "kernels/fusion/rules.inc"
#undef FRAMEPIPE_FUSION

}  // namespace framepipe
