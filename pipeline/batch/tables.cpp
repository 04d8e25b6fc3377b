#include "pipeline/batch/tables.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "pipeline/table_steps.hpp"

namespace framepipe {

void Tables::add(const StretchPlan& stretch, std::vector<SideArray> columns) {
  if (!columns.empty()) stretches_.emplace_back(&stretch, std::move(columns));
}

std::vector<SideArray> Tables::joined() {
  if (stretches_.empty()) return {};
  const StretchPlan& first = *stretches_.front().first;
  if (stretches_.size() == 1 && first.shortfall().empty()) return std::move(stretches_.front().second);
  std::vector<SideArray> all;
  for (std::size_t step = 0; step < first.chain().steps().size(); ++step) {
    const StepTable& table = first.chain().steps()[step].table;
    for (const std::string& name : tables_of(first.chain().steps()[step])) {
      std::vector<TablePart> parts;
      for (auto& [stretch, columns] : stretches_) {
        parts.push_back({{}, stretch->points_before(step)});
        for (SideArray& column : columns) {
          if (column.group == name) parts.back().columns.push_back(std::exchange(column, {}));
        }
      }
      std::ranges::move(table.join(parts, first.map()->before(step).role), std::back_inserter(all));
    }
  }
  return all;
}

std::vector<SideArray> with_inherited(std::vector<SideArray> arrays, const InputSource& input) {
  std::vector<SideArray> inherited = input.side_arrays();
  for (const SideArray& own : arrays) {
    if (std::ranges::none_of(inherited, [&](const SideArray& array) { return array.group == own.group; })) continue;
    throw UsageError(
        fmt::format("a table named {} came down the pipe already; give one of the two stages another `name`",
                    printable(own.group)));
  }
  for (SideArray& array : inherited) arrays.push_back(std::move(array));
  return arrays;
}

}  // namespace framepipe
