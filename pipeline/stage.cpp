#include "pipeline/stage.hpp"

#include <algorithm>

#include "pipeline/stages/groups.hpp"

namespace framepipe {

#define FRAMEPIPE_FAMILY(function) std::vector<StageInfo> function();
#include "pipeline/stages/families.inc"
#undef FRAMEPIPE_FAMILY

const std::vector<StageInfo>& all_stages() {
  static const std::vector<StageInfo> stages = [] {
    std::vector<StageInfo> all;
#define FRAMEPIPE_FAMILY(function) \
  for (StageInfo & stage : function()) all.push_back(with_groups(std::move(stage)));
#include "pipeline/stages/families.inc"
#undef FRAMEPIPE_FAMILY
    std::stable_sort(all.begin(), all.end(), [](const auto& a, const auto& b) { return a.group < b.group; });
    return all;
  }();
  return stages;
}

}  // namespace framepipe
