#include "pipeline/batch/stretch_plan.hpp"

#include <algorithm>

namespace framepipe {

Recipe plan_for(const Config& config, const Part& part, const Signal& signal, std::optional<Scalar> precision) {
  Fingerprint counted_in_part;
  return config.recipe(signal, part.decoding, part.resolved, lookup_in(part.path, counted_in_part), precision);
}

StretchPlan::StretchPlan(const Config& config, const Series& series, Stretch stretch, Index longest)
    : config_(config),
      series_(series),
      stretch_(std::move(stretch)),
      line_(planned(series.signal_of(stretch_), longest)) {}

Line StretchPlan::planned(Signal signal, Index longest) {
  while (true) {
    try {
      Recipe recipe = plan_for(config_, first_part(), signal);
      return {std::move(signal), std::move(recipe)};
    } catch (const RecordingTooShort& error) {
      Axis& axis = signal.axes.sample;
      if (axis.size >= longest) throw;
      if (shortfall_.empty()) shortfall_ = error.what();
      signal.resize(Role::sample, std::min(2 * axis.size, longest));
      if (!axis.coordinates.empty())
        axis.coordinates.resize(static_cast<std::size_t>(axis.size), axis.coordinates.back());
    }
  }
}

Chain StretchPlan::exact_chain(const Line& line) const {
  return plan_for(config_, first_part(), line.signal, Scalar::f64).chain;
}

void StretchPlan::map_time() { map_.emplace(plan_for(config_, first_part(), TimeMap::probe_for(line_.signal)).chain); }

Range StretchPlan::points_of(Range pieces) const {
  if (!map_) return {0, chain().signal().axes.sample.size};
  const auto piece = [&](Index place) { return stretch_.pieces[static_cast<std::size_t>(place)]; };
  const Range points = map_->result().points_in({piece(pieces.begin).samples.begin, piece(pieces.end - 1).samples.end});
  const Index all = points_before(chain().steps().size());
  return {std::min(points.begin, all), pieces.end == std::ssize(stretch_.pieces) ? all : std::min(points.end, all)};
}

Index StretchPlan::points_before(std::size_t step) const {
  const TimeGrid& grid = map()->before(step);
  return shortfall_.empty() ? grid.axis.size : grid.points_of_shorter(stretch_.samples().end);
}

Box StretchPlan::box_of(Range points, const Line& line) const {
  Box box = whole(line.recipe.chain.signal().shape());
  box[role()] = {points.begin - line.first_point, points.end - line.first_point};
  return box;
}

Range StretchPlan::needed_samples(Range points) const {
  const Range all{0, stretch_.samples().end};
  if (!map_) return all;
  const Range needed = dependency(chain(), box_of(points, line_)).sample;
  // A gap may end in any later file. Of the earlier ones only the nearest counts, so that the others can be deleted.
  return intersect(map_->spans_gaps() ? Range{needed.begin - 1, all.end} : needed, all);
}

std::optional<Line> StretchPlan::without_past() const {
  const Index deleted = stretch_.samples().begin;
  if (deleted == 0 || !map_ || map_->counts_from_start()) return std::nullopt;
  const std::optional<Index> period = map_->period(deleted);
  if (!period) return std::nullopt;
  const Index dropped = deleted / *period * *period;
  Signal signal = line_.signal;
  if (signal.axes.sample.step) signal.axes.sample.start = signal.axes.sample.coordinate(dropped);
  signal.resize(Role::sample, signal.axes.sample.size - dropped);
  try {
    Recipe recipe = plan_for(config_, first_part(), signal);
    const Index points = chain().signal().axes[role()].size - recipe.chain.signal().axes[role()].size;
    return Line{std::move(signal), std::move(recipe), dropped, points};
  } catch (const RecordingTooShort&) {
    return std::nullopt;
  }
}

}  // namespace framepipe
