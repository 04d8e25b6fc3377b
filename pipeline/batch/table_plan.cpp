#include "pipeline/batch/table_plan.hpp"

#include <algorithm>

namespace framepipe {
namespace {

Chain without_tables(const Chain& chain, std::size_t steps) {
  return with_tables_replaced(chain, steps,
                              [](const auto& /*operation*/) { return std::shared_ptr<const Operation>(); });
}

TableStep table_step(const StretchPlan& stretch, std::size_t step) {
  TableStep table{step, tabulator_of(stretch.chain().steps()[step]), without_tables(stretch.chain(), step + 1)};
  table.present = {0, table.head.signal().axes.sample.size};
  if (stretch.map() == nullptr) return table;
  const TimeGrid& grid = stretch.map()->before(step);
  table.time = grid.role;
  table.present.end = stretch.points_before(step);
  table.present.begin = std::min(grid.first_point_from(stretch.stretch().samples().begin), table.present.end);
  return table;
}

}  // namespace

Chain with_tables_replaced(
    const Chain& chain, std::size_t steps,
    FunctionRef<std::shared_ptr<const Operation>(const std::shared_ptr<const Operation>&)> replace) {
  Chain result(chain.input(), chain.input().type.scalar, chain.place());
  for (const ChainStep& step : std::span(chain.steps()).first(steps)) {
    for (const auto& operation : step.operations) {
      const bool makes_tables = dynamic_cast<const Tabulator*>(operation.get()) != nullptr;
      if (auto own = makes_tables ? replace(operation) : operation) result.add(std::move(own));
    }
    result.signal() = step.output;
    result.end_step(step.stage);
  }
  return result;
}

TablePlan::TablePlan(const std::deque<StretchPlan>& stretches, const std::vector<Cutout>& cutouts, bool apart) {
  std::map<std::size_t, Index> points_so_far;
  for (const StretchPlan& stretch : stretches) {
    const std::vector<ChainStep>& steps = stretch.chain().steps();
    OfStretch own{without_tables(stretch.chain(), steps.size())};
    for (std::size_t step = 0; step < steps.size(); ++step) {
      if (tabulator_of(steps[step]) == nullptr) continue;
      own.steps.push_back(table_step(stretch, step));
      TableStep& table = own.steps.back();
      table.shift = stretch.place_before(step).value_or(apart ? 0 : points_so_far[step]);
      points_so_far[step] += table.present.end;
    }
    stretches_.emplace(&stretch, std::move(own));
  }

  // A share reaches to the next, so that no row is lost with an input in which no point of the result falls.
  const Share* previous = nullptr;
  for (const Cutout& cutout : cutouts) {
    for (const Share& share : cutout.shares) {
      if (share.points.empty() || share.plan->map() == nullptr) continue;
      const bool follows = previous != nullptr && previous->plan == share.plan;
      if (follows) bounds_[previous].end = share.from;
      if (follows || share.plan->stretch().samples().begin > 0) bounds_[&share].begin = share.from;
      previous = &share;
    }
  }
}

Range TablePlan::tile(const Share& share, const TableStep& table) const {
  Range points = table.present;
  if (const auto found = bounds_.find(&share); found != bounds_.end()) {
    const TimeGrid& grid = share.plan->map()->before(table.step);
    const auto [begin, end] = found->second;
    if (begin) points.begin = grid.first_point_at(*begin);
    if (end) points.end = grid.first_point_at(*end);
  }
  const auto cut = [&](Index point) {
    const Index inside = std::max(point, table.present.begin);
    return std::min(round_up(inside, table.tabulator->grain(table.time)), table.present.end);
  };
  return {cut(points.begin), cut(points.end)};
}

Range TablePlan::samples_for(const StretchPlan& stretch, Range points) const {
  return stretch.needed_samples(stretches_.at(&stretch).without_tables, stretch.box_of(points, stretch.line()));
}

Range TablePlan::samples_for(const StretchPlan& stretch, const TableStep& table, Range points) {
  const Box all = whole(table.head.signal().shape());
  return stretch.needed_samples(table.head, intersect(all, with_range(all, table.time, points)));
}

void TablePlan::add_tiles(const Share& share, Fingerprint& digest) const {
  for (const TableStep& table : steps(*share.plan)) {
    const Range points = tile(share, table);
    digest.add(points.begin).add(points.end).add(table.shift);
  }
}

Needs TablePlan::needs(const Share& share, Overhang overhang) const {
  Needs needs{samples_for(*share.plan, share.points)};
  for (const TableStep& table : steps(*share.plan)) {
    Range points = tile(share, table);
    if (table.tabulator->margin(table.time) > 0) points = {points.begin - overhang.before, points.end + overhang.after};
    if (points.empty()) continue;
    needs.open_at_start |= points.begin < 0;
    needs.open_at_end |= points.end > table.present.end;
    needs.samples = joined(needs.samples, samples_for(*share.plan, table, points));
  }
  return needs;
}

}  // namespace framepipe
