#include "pipeline/batch/tables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/text.hpp"
#include "pipeline/stages/table_joins.hpp"
#include "pipeline/table_steps.hpp"

namespace framepipe {

void Tables::add(const StretchPlan& stretch, std::vector<SideArray> columns) {
  if (!columns.empty()) stretches_.emplace_back(&stretch, std::move(columns));
}

std::vector<SideArray> Tables::joined() {
  if (stretches_.empty()) return {};
  const StretchPlan& first = *stretches_.front().first;
  if (first.map() == nullptr) return std::move(stretches_.front().second);
  std::vector<SideArray> all;
  for (std::size_t step = 0; step < first.chain().steps().size(); ++step) {
    const ChainStep& maker = first.chain().steps()[step];
    const Role time = first.map()->before(step).role;
    for (const std::string& name : tables_of(maker)) {
      std::vector<TablePart> parts;
      for (auto& [stretch, columns] : stretches_) {
        TablePart part{{}, stretch->points_before(step)};
        for (SideArray& column : columns) {
          if (column.group == name) part.columns.push_back(std::exchange(column, {}));
        }
        set_true_times(part.columns, *stretch, step);
        if (const std::optional<Index> place =
                tabulator_of(maker)->dimensions().empty() ? stretch->place_before(step) : std::nullopt) {
          move_rows(part.columns, time, *place);
          part.points = 0;
        }
        parts.push_back(std::move(part));
      }
      const bool is_whole = parts.size() == 1 && first.shortfall().empty();
      std::ranges::move(is_whole ? std::move(parts.front().columns) : maker.table.join(parts, time),
                        std::back_inserter(all));
    }
  }
  return all;
}

void set_true_times(std::vector<SideArray>& columns, const StretchPlan& stretch, std::size_t step) {
  const auto column = [&](std::string_view name) {
    const auto found = std::ranges::find(columns, name, &SideArray::name);
    return found == columns.end()
               ? std::span<Index>()
               : std::span(reinterpret_cast<Index*>(found->bytes.data()), found->bytes.size() / sizeof(Index));
  };
  const std::span<Index> times = column("time");
  if (times.empty() || stretch.map() == nullptr || !stretch.has_clock()) return;
  const std::span<const Index> frames = column("frame");
  const std::span<const Index> starts = column("start");
  const TimeGrid& grid = stretch.map()->before(step);
  const std::vector<ChainStep>& steps = stretch.chain().steps();
  const auto split =
      std::ranges::find_if(steps, [](const ChainStep& each) { return each.has(&Traits::cuts_into_frames); });
  const PerRole<Axis>& axes = steps[step].output.axes;
  for (std::size_t row = 0; row < times.size(); ++row) {
    Moment moment = stretch.moment_at(grid.axis.coordinate(grid.role == Role::frame ? frames[row] : starts[row]));
    if (grid.role == Role::frame) {
      moment.coordinate += axes.sample.coordinate(starts[row]) - split->output.axes.sample.coordinate(0);
    } else if (axes.frame.unit == "s") {
      moment.coordinate += axes.frame.coordinate(frames[row]);
    }
    times[row] = instant_of(moment).value_or(times[row]);
  }
}

void refuse_inherited(const std::string& table) {
  throw UsageError(fmt::format("a table named {} came down the pipe already; give one of the two stages another `name`",
                               printable(table)));
}

std::vector<SideArray> with_inherited(std::vector<SideArray> arrays, const InputSource& input) {
  std::vector<SideArray> inherited = input.side_arrays();
  for (const SideArray& own : arrays) {
    if (std::ranges::count(inherited, own.group, &SideArray::group) > 0) refuse_inherited(own.group);
  }
  for (SideArray& array : inherited) arrays.push_back(std::move(array));
  return arrays;
}

}  // namespace framepipe
