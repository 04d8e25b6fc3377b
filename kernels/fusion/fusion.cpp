#include "kernels/fusion/fusion.hpp"

#include <algorithm>
#include <utility>

namespace framepipe {
namespace {

const FusionRule* rule_for(const Neighbours& pair, bool drops) {
  for (const FusionRule& rule : fusion_rules()) {
    if ((rule.rewrite == FusionRule::drop_first) == drops && rule.matches(pair)) return &rule;
  }
  return nullptr;
}

template <class T>
void append(std::vector<T>& list, const std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

bool forbids_cuts(const Operation& joined, const Neighbours& pair) {
  return std::ranges::any_of(all_roles, [&](Role role) {
    const auto part_needs = [&](Need need) {
      return pair.first->need(role) == need || pair.second->need(role) == need;
    };
    return (joined.need(role) == Need::whole && !part_needs(Need::whole)) ||
           (part_needs(Need::reduction) && !keeps_state(joined.need(role)));
  });
}

/// Joins the last two steps, if a rule can.
bool join_last(std::vector<Fused>& steps, Backend backend, bool missing, bool keep_cuts) {
  if (steps.size() < 2) return false;
  Fused& first = steps[steps.size() - 2];
  const Fused& second = steps.back();
  const Neighbours pair{first.operation, second.operation, backend, missing};
  const FusionRule* rule = rule_for(pair, false);
  if (rule == nullptr) return false;
  auto joined = rule->rewrite(pair);
  if (keep_cuts && forbids_cuts(*joined, pair)) return false;
  first.operation = std::move(joined);
  append(first.parts, second.parts);
  append(first.replaced, second.replaced);
  append(first.rules, second.rules);
  first.rules.emplace_back(rule->name);
  steps.pop_back();
  return true;
}

}  // namespace

const std::vector<FusionRule>& fusion_rules() {
#define FRAMEPIPE_FUSION(function) function(),
  static const std::vector<FusionRule> rules{
#include "kernels/fusion/rules.inc"
  };
#undef FRAMEPIPE_FUSION
  return rules;
}

std::vector<Fused> fused(const Operations& operations, Backend backend, bool missing, bool keep_cuts) {
  std::vector<Fused> steps;
  Fused next;
  for (std::size_t i = 0; i < operations.size(); ++i) {
    next.replaced.push_back(operations[i]);
    const bool last = i + 1 == operations.size();
    if (const auto* rule = last ? nullptr : rule_for({operations[i], operations[i + 1], backend, missing}, true)) {
      next.rules.emplace_back(rule->name);
      continue;
    }
    next.operation = operations[i];
    next.parts = {operations[i]};
    steps.push_back(std::exchange(next, {}));
    while (join_last(steps, backend, missing, keep_cuts)) {
    }
  }
  return steps;
}

}  // namespace framepipe
