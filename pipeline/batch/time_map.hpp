// Where in a stretch of the input each point of a chain's result belongs.
#pragma once

#include <algorithm>

#include "base/error.hpp"
#include "pipeline/chain.hpp"

namespace framepipe {

/// The chain leaves no time axis along which to cut or join its result. The text is the stage and what it does.
class NoTimeAxis : public UsageError {
 public:
  NoTimeAxis(const std::string& message, Index step) : UsageError(message), step_(step) {}
  /// Its place in the chain.
  Index step() const { return step_; }

 private:
  Index step_;
};

/// The time axis of one array of a chain.
struct TimeGrid {
  Role role = Role::sample;  ///< `frame` once samples have been cut into frames.
  Axis axis;                 ///< In samples of the input. A frame goes by its first.
  Index span = 1;            ///< A point exists if the line goes on for this many samples from it, as a frame's length.
  Index samples = 0;         ///< Of the input.

  /// The points whose instants lie among these samples.
  Range points_in(Range wanted) const { return {first_point_from(wanted.begin), first_point_from(wanted.end)}; }
  /// How many points a line has that ends after fewer samples.
  Index points_of_shorter(Index fewer) const { return first_point_from(std::max<Index>(fewer - span + 1, 0)); }
  Index first_point_from(Index sample) const;
  /// Likewise for a place between samples.
  Index first_point_at(double sample) const;
};

class TimeMap {
 public:
  /// `signal` with an even sample axis from 0, so that the coordinates which stages work out tell the input sample.
  static Signal probe_for(Signal signal);

  /// Whether a stage puts uneven samples on a grid. Its points then follow from the true stamps, and from no probe.
  static bool regrids_stamps(const Chain& chain);

  /// `probe` was planned on `probe_for(...)`, or else `regrids_stamps`. Throws NoTimeAxis.
  explicit TimeMap(const Chain& probe);

  /// What step number `step` of the chain receives.
  const TimeGrid& before(std::size_t step) const { return grids_[step]; }
  const TimeGrid& result() const { return grids_.back(); }

  /// The lengths along time that stages weigh or count by.
  const std::vector<Index>& lengths_used() const { return lengths_used_; }
  /// Whether a stage counts points from the start of the line, so that no part of that can be left out.
  bool counts_from_start() const { return counts_from_start_; }
  /// Whether a stage fills gaps in time from their ends, however far away those are.
  bool spans_gaps() const { return spans_gaps_; }
  /// The fewest samples after which the points of all steps fall alike again; nothing if that is above `limit`.
  std::optional<Index> period(Index limit) const;

 private:
  std::vector<TimeGrid> grids_;
  std::vector<Index> lengths_used_;
  bool counts_from_start_ = false;
  bool spans_gaps_ = false;
};

}  // namespace framepipe
