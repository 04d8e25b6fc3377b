// The tables of a series, which each stretch contributes to.
#pragma once

#include "pipeline/batch/stretch_plan.hpp"

namespace framepipe {

class Tables {
 public:
  /// Stretches come in order.
  void add(const StretchPlan& stretch, std::vector<SideArray> columns);
  /// Each stage joins its own, as if the stretches' points followed each other. Called once.
  std::vector<SideArray> joined();

 private:
  std::vector<std::pair<const StretchPlan*, std::vector<SideArray>>> stretches_;
};

/// Adds the tables that came down a pipe.
std::vector<SideArray> with_inherited(std::vector<SideArray> arrays, const InputSource& input);

}  // namespace framepipe
