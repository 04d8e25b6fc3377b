// The chain for one unbroken stretch.
#pragma once

#include "pipeline/batch/series.hpp"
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
Recipe plan_for(const Config& config, const Part& part, const Signal& signal, std::optional<Scalar> precision = {});

class StretchPlan {
 public:
  /// A stretch that is too short for a stage gets missing values, unless the recording's `longest` is too short too.
  StretchPlan(const Config& config, const Series& series, Stretch stretch, Index longest);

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

  /// The points of the result that belong to some of the pieces.
  Range points_of(Range pieces) const;
  /// The stretch's own points in the array that a step of the chain receives.
  Index points_before(std::size_t step) const;
  Box box_of(Range points, const Line& line) const;
  /// The samples that some points of the result depend on.
  Range needed_samples(Range points) const;

  /// The line less as many deleted samples as leave its grid in place; nothing if no sample can go.
  std::optional<Line> without_past() const;

 private:
  const Part& first_part() const { return series_.part(stretch_.pieces.front().part); }
  Line planned(Signal signal, Index longest);

  const Config& config_;
  const Series& series_;
  Stretch stretch_;
  std::string shortfall_;
  Line line_;
  std::optional<TimeMap> map_;
};

}  // namespace framepipe
