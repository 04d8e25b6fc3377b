// The chain for one unbroken stretch.
#pragma once

#include "pipeline/batch/clock.hpp"
#include "pipeline/batch/time_map.hpp"

namespace framepipe {

/// An array for the engine: a stretch from one of its samples on.
struct Line {
  Signal signal;
  Recipe recipe;
  Index first_sample = 0;
  Index first_point = 0;  ///< Likewise in the stretch's result.
};

/// Plans the config on `signal`, with the values that the stages take from `part`.
Recipe plan_for(const Config& config, const Part& part, const Signal& signal, std::optional<Scalar> precision = {},
                const PlanScope& scope = {});

/// What the plans of a series' stretches have in common.
struct StretchSetting {
  const Config& config;
  const Series& series;
  Index longest = 0;  ///< Of the stretches in the whole recording.
  Range stages = StageList::all;
  std::optional<Moment> recording_start;  ///< Absent if the one stretch is the whole recording.
  // If the stretches share a grid.
  std::shared_ptr<const Clock> clock;
  Index grid_samples = 0;
};

class StretchPlan {
 public:
  /// A stretch that is too short for a stage gets missing values, unless the recording's `longest` is too short too.
  StretchPlan(StretchSetting setting, Stretch stretch);

  const Stretch& stretch() const { return stretch_; }
  const Line& line() const { return line_; }
  const Chain& chain() const { return line_.recipe.chain; }
  /// The same stages in float64.
  Chain exact_chain(const Line& line) const;
  /// Why the stretch has no result, if so. `line` is then longer than the stretch, and all of it is missing.
  const std::string& shortfall() const { return shortfall_; }

  /// Throws NoTimeAxis. Without this call the result can only be taken whole, and runs along `sample`.
  void map_time();
  const TimeMap* map() const { return map_ ? &*map_ : nullptr; }
  Role role() const { return map_ ? map_->result().role : Role::sample; }

  const Signal& result() const { return chain().signal(); }
  /// The one array that the results of all stretches form, counted from this one's first point, if there is one.
  std::optional<Range> whole() const;
  Index grid_samples() const { return setting_.grid_samples; }
  bool has_clock() const { return setting_.clock != nullptr; }
  // As by that, but in the stretch's own samples.
  double sample_at(const Moment& moment) const;
  Moment moment_at(double sample) const;

  /// The points of the result that belong to some of the pieces.
  Range points_of(Range pieces) const;
  /// The stretch's own points in the array that a step of the chain receives.
  Index points_before(std::size_t step) const;
  Box box_of(Range points, const Line& line) const;
  /// The samples that some points of the result depend on.
  Range needed_samples(Range points) const;
  /// Likewise for a part of the result of a chain that has only some of the steps.
  Range needed_samples(const Chain& chain, const Box& wanted) const;
  /// The place of its first point in the one array that a step would receive from all stretches, if there is one.
  std::optional<Index> place_before(std::size_t step) const;

  /// The line less as many deleted samples as leave its grid in place; nothing if no sample can go.
  std::optional<Line> without_past() const;

 private:
  const Part& first_part() const { return setting_.series.part(stretch_.pieces.front().part); }
  /// For a line that begins at that sample of the stretch.
  PlanScope scope_for(const Signal& signal, Index first_sample) const;
  Line planned(Signal signal);

  StretchSetting setting_;
  Stretch stretch_;
  std::string shortfall_;
  Line line_;
  std::optional<TimeMap> map_;
};

}  // namespace framepipe
