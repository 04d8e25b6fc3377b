// The steps of a chain that write tables.
#pragma once

#include "kernels/runtime/tabulator.hpp"
#include "pipeline/chain.hpp"

namespace framepipe {

/// The step's operation that makes its tables; null if it has none.
inline const Tabulator* tabulator_of(const ChainStep& step) {
  for (const auto& operation : step.operations) {
    if (const auto* found = dynamic_cast<const Tabulator*>(operation.get())) return found;
  }
  return nullptr;
}

inline std::vector<std::string> tables_of(const ChainStep& step) {
  if (const Tabulator* tabulator = tabulator_of(step)) return tabulator->tables();
  return step.table.group.empty() ? std::vector<std::string>{} : std::vector{step.table.group};
}

}  // namespace framepipe
