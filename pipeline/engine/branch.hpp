// One job's own steps, planned to run on the blocks of a reading that it shares with others.
#pragma once

#include "pipeline/engine/plan.hpp"

namespace framepipe {

/// Where the points of a branch's sweep lie along one role of the shared array.
struct Track {
  std::optional<Role> role;  ///< Of the sweep. Without one, all of the sweep counts as one point.
  Range points{0, 1};
  double origin = 0;
  double slope = 1;

  /// The middle of what a point needs.
  double at(Index point) const { return origin + slope * static_cast<double>(point); }
};

struct Branch {
  std::size_t job = 0;
  /// From the shared array on. Its first pass takes the shared blocks in one sweep, and goes as far as that can. Any
  /// others are ordinary passes.
  Plan plan;
  Sweep sweep;
  PerRole<Track> tracks;
  Box needed;  ///< Of the shared array.

  const Pass& pass() const { return plan.passes.front(); }
  Steps steps() const { return plan.steps_of(pass()); }
  bool gathers() const { return sweep.steps < steps().size(); }

  /// What a box of the sweep needs of the shared array.
  Box needed_by(const Box& box) const;
  /// Likewise for one point of a track, along that track's role.
  Range needed_at(Role role, Index point) const;
  /// The strip that a box of the sweep belongs to.
  Box strip_of(const Box& box) const;

  /// What a box of the sweep takes in a lane.
  Index block_bytes(const Box& box) const;
  /// The states and the array that it keeps from its first block to its end.
  Index held_bytes() const;
  /// The work on a box of the sweep, less the writing.
  double block_seconds(const Box& box) const;
  /// The writing, and the later passes.
  double other_seconds() const;
};

/// `request` starts from the shared array, whose blocks may be `cut` along some roles. Nothing if it does not fit.
std::optional<Branch> plan_branch(std::size_t job, const Request& request, const PerRole<bool>& cut);

}  // namespace framepipe
