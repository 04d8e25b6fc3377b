// A zero-phase filter that blocks 0 Hz starts settled on its input, so no constant added to a line changes its output.
// Leaving out the mean's removal also frees the planner from gathering whole lines.
#include "kernels/fusion/rule.hpp"
#include "kernels/iir/cascade.hpp"
#include "kernels/levels/operation.hpp"

namespace framepipe {

FusionRule needless_mean_rule() {
  const auto matches = [](const Neighbours& pair) {
    const auto mean = pair.first_as<levels::LevelOperation>();
    const auto cascade = pair.second_as<Cascade>();
    // Gaps are bridged in the data's own precision, which an offset would use up.
    return !pair.missing && mean && cascade && mean->only_removes_mean(cascade->along()) && cascade->zero_phase() &&
           cascade->filter().sections.front().low == 0;
  };
  return {"needless-mean", matches, FusionRule::drop_first};
}

}  // namespace framepipe
