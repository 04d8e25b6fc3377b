// The tables of a series, which each stretch contributes to.
#pragma once

#include "pipeline/batch/stretch_plan.hpp"

namespace framepipe {

class Tables {
 public:
  /// Stretches come in order.
  void add(const StretchPlan& stretch, std::vector<SideArray> columns);
  /// Each stage joins its own, as if the stretches' points followed each other, but events keep their places on a grid.
  /// Called once.
  std::vector<SideArray> joined();

 private:
  std::vector<std::pair<const StretchPlan*, std::vector<SideArray>>> stretches_;
};

/// Puts the `time` of each event that a step has found on the clock of the file that holds it.
void set_true_times(std::vector<SideArray>& columns, const StretchPlan& stretch, std::size_t step);

/// For a table that a stage makes, and that came down the pipe too.
[[noreturn]] void refuse_inherited(const std::string& table);

/// Adds the tables that came down a pipe.
std::vector<SideArray> with_inherited(std::vector<SideArray> arrays, const InputSource& input);

}  // namespace framepipe
