#include "pipeline/engine/fusion.hpp"

#include "kernels/iir/cascade.hpp"
#include "kernels/levels/operation.hpp"

namespace framepipe {
namespace {

/// A zero-phase filter that blocks 0 Hz starts settled on its input, so no constant added to a line changes its output.
/// Leaving out the mean's removal also frees the planner from gathering whole lines.
bool removes_mean_anyway(const Operation& first, const Operation& second) {
  const auto* levels = dynamic_cast<const levels::LevelOperation*>(&first);
  const auto* filter = dynamic_cast<const Cascade*>(&second);
  return levels != nullptr && filter != nullptr && levels->levels().size() == 1 &&
         levels->levels()[0].kind == levels::Kind::mean && levels->levels()[0].role == filter->along() &&
         filter->zero_phase() && filter->filter().sections.front().low == 0;
}

std::shared_ptr<const Operation> joined(const Operation& first, const Operation& second, Backend backend) {
  if (auto both = first.fused_with(backend, second)) return both;
  return second.after(first);
}

}  // namespace

std::vector<Fused> fused(const Operations& operations, Backend backend, bool missing) {
  std::vector<Fused> result;
  for (std::size_t i = 0; i < operations.size(); ++i) {
    // Gaps are bridged in the data's own precision, which an offset would use up.
    if (!missing && i + 1 < operations.size() && removes_mean_anyway(*operations[i], *operations[i + 1])) continue;
    Fused next{operations[i], {operations[i]}};
    while (auto both = result.empty() ? nullptr : joined(*result.back().operation, *next.operation, backend)) {
      next.operation = std::move(both);
      next.parts.insert(next.parts.begin(), result.back().parts.begin(), result.back().parts.end());
      result.pop_back();
    }
    result.push_back(std::move(next));
  }
  return result;
}

}  // namespace framepipe
