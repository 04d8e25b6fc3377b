// On the GPU, neighbouring level steps become one kernel that keeps each line in registers.
#include "kernels/fusion/rule.hpp"
#include "kernels/levels/operation.hpp"

namespace framepipe {
namespace {

using levels::LevelOperation;
using levels::Program;

bool fit_one_program(const Neighbours& pair) {
  const auto first = pair.first_as<LevelOperation>();
  const auto second = pair.second_as<LevelOperation>();
  if (pair.backend != Backend::cuda || !first || !second) return false;
  if (first->levels().size() + second->levels().size() > Program::most_steps) return false;
  // The engine must see what goes into such a step, and what comes out.
  if (first->traits().least_safe_input > 0 || second->traits().least_safe_input > 0) return false;
  if (second->statistics() == 0) return true;
  // Kernels pad lines with missing values, which a fill would turn into data for a later statistic.
  return first->traits().missing != Missing::removed &&
         (first->statistics() == 0 || first->along() == second->along()) &&
         first->statistics() + second->statistics() <= Program::most_statistics;
}

std::shared_ptr<const Operation> one_program(const Neighbours& pair) {
  std::vector<levels::Level> both = pair.first_as<LevelOperation>()->levels();
  const auto second = pair.second_as<LevelOperation>();
  both.insert(both.end(), second->levels().begin(), second->levels().end());
  const bool repeated = pair.first->name() == pair.second->name();  // A plan shows it once.
  return std::make_shared<LevelOperation>(repeated ? pair.first->name() : pair.joined_name(), pair.first->input(),
                                          pair.second->output(), std::move(both));
}

}  // namespace

FusionRule levels_in_registers_rule() { return {"levels-in-registers", fit_one_program, one_program}; }

}  // namespace framepipe
