#include "pipeline/batch/stretch_plan.hpp"

#include <algorithm>
#include <cmath>

namespace framepipe {

namespace {

StretchSetting with_clock(StretchSetting setting, const Stretch& stretch) {
  if (!setting.clock && Clock::exists(setting.series)) {
    setting.clock = std::make_shared<const Clock>(setting.series, std::span(&stretch, 1));
  }
  return setting;
}

}  // namespace

Recipe plan_for(const Config& config, const Part& part, const Signal& signal, std::optional<Scalar> precision,
                const PlanScope& scope) {
  Fingerprint counted_in_part;
  return config.recipe(signal, *part.decoding, *part.resolved, lookup_in(part.path, counted_in_part), precision, scope);
}

StretchPlan::StretchPlan(StretchSetting setting, Stretch stretch)
    : setting_(with_clock(std::move(setting), stretch)),
      stretch_(std::move(stretch)),
      line_(planned(setting_.series.signal_of(stretch_))) {}

PlanScope StretchPlan::scope_for(const Signal& signal, Index first_sample) const {
  PlanScope scope{{.recording_start = setting_.recording_start}, setting_.stages};
  const Index first = stretch_.first + first_sample;
  if (setting_.clock) {
    scope.place.sample_at = [clock = setting_.clock, first](const Moment& moment) {
      return clock->sample_at(moment) - static_cast<double>(first);
    };
  }
  if (setting_.series.has_grid()) {
    scope.place.whole = Range{-first, std::max(setting_.grid_samples - first, signal.axes.sample.size)};
  }
  return scope;
}

Line StretchPlan::planned(Signal signal) {
  while (true) {
    try {
      Recipe recipe = plan_for(setting_.config, first_part(), signal, {}, scope_for(signal, 0));
      return {std::move(signal), std::move(recipe)};
    } catch (const RecordingTooShort& error) {
      Axis& axis = signal.axes.sample;
      if (axis.size >= setting_.longest) throw;
      if (shortfall_.empty()) shortfall_ = error.what();
      signal.resize(Role::sample, std::min(2 * axis.size, setting_.longest));
      if (axis.coordinates.empty()) continue;
      axis.coordinates = Coordinates::by_rule(axis.size, [known = axis.coordinates](Index point) {
        return known[std::min(static_cast<std::size_t>(point), known.size() - 1)];
      });
    }
  }
}

Chain StretchPlan::exact_chain(const Line& line) const {
  return plan_for(setting_.config, first_part(), line.signal, Scalar::f64, scope_for(line.signal, line.first_sample))
      .chain;
}

void StretchPlan::map_time() {
  if (TimeMap::regrids_stamps(chain())) {
    map_.emplace(chain());
    return;
  }
  PlanScope scope = scope_for(line_.signal, 0);
  scope.place.found = chain().place().found;
  scope.place.replayed = 0;
  map_.emplace(plan_for(setting_.config, first_part(), TimeMap::probe_for(line_.signal), {}, scope).chain);
}

std::optional<Range> StretchPlan::whole() const {
  std::optional<Range> whole = chain().place().whole;
  if (!whole || !map_ || role() != Role::sample || !map_->result().axis.step) return std::nullopt;
  // The line of a stretch that is too short may reach past the recording's end.
  if (!shortfall_.empty()) {
    const Axis& grid = map_->result().axis;
    const double left = static_cast<double>(setting_.grid_samples - stretch_.first) - grid.start;
    whole->end = std::min(whole->end, static_cast<Index>(std::ceil(left / *grid.step - 1e-6)));
  }
  return whole;
}

double StretchPlan::sample_at(const Moment& moment) const {
  return setting_.clock->sample_at(moment) - static_cast<double>(stretch_.first);
}

Moment StretchPlan::moment_at(double sample) const {
  return setting_.clock->moment_at(sample + static_cast<double>(stretch_.first));
}

Range StretchPlan::points_of(Range pieces) const {
  if (!map_) return {0, chain().signal().axes.sample.size};
  const Range points = map_->result().points_in(
      {stretch_.piece(pieces.begin).samples.begin, stretch_.piece(pieces.end - 1).samples.end});
  const Index all = points_before(chain().steps().size());
  return {std::min(points.begin, all), pieces.end == std::ssize(stretch_.pieces) ? all : std::min(points.end, all)};
}

Index StretchPlan::points_before(std::size_t step) const {
  const TimeGrid& grid = map()->before(step);
  return shortfall_.empty() ? grid.axis.size : grid.points_of_shorter(stretch_.samples().end);
}

Box StretchPlan::box_of(Range points, const Line& line) const {
  Box box = framepipe::whole(line.recipe.chain.signal().shape());
  box[role()] = {points.begin - line.first_point, points.end - line.first_point};
  return box;
}

std::optional<Index> StretchPlan::place_before(std::size_t step) const {
  if (!setting_.series.has_grid() || !map_ || map_->before(step).role != Role::sample) return std::nullopt;
  PlanScope scope = scope_for(line_.signal, 0);
  scope.stages.end = static_cast<Index>(step);
  const std::optional<Range> whole =
      plan_for(setting_.config, first_part(), line_.signal, {}, scope).chain.place().whole;
  return whole ? std::optional(-whole->begin) : std::nullopt;
}

Range StretchPlan::needed_samples(Range points) const { return needed_samples(chain(), box_of(points, line_)); }

Range StretchPlan::needed_samples(const Chain& chain, const Box& wanted) const {
  const Range all{0, stretch_.samples().end};
  if (!map_) return all;
  const Range needed = dependency(chain, wanted).sample;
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
    Recipe recipe = plan_for(setting_.config, first_part(), signal, {}, scope_for(signal, dropped));
    const Index points = chain().signal().axes[role()].size - recipe.chain.signal().axes[role()].size;
    return Line{std::move(signal), std::move(recipe), dropped, points};
  } catch (const RecordingTooShort&) {
    return std::nullopt;
  }
}

}  // namespace framepipe
