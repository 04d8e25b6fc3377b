// Where in a continuous input each point of a chain's result belongs.
#pragma once

#include "pipeline/chain.hpp"

namespace framepipe {

class TimeMap {
 public:
  /// `signal` with an even sample axis from 0, so that the coordinates which stages work out tell the input sample.
  static Signal probe_for(Signal signal);

  /// `probe` was planned on `probe_for(...)`. Throws UsageError if the result has no time axis left to share out.
  explicit TimeMap(const Chain& probe);

  /// The role that time runs along in the result: `frame` after `split`.
  Role role() const { return role_; }

  /// The points of the result whose instants lie among these input samples.
  Range points_in(Range samples) const;

 private:
  double sample_of(Index point) const { return (axis_.coordinate(point) + offset_) / step_; }
  Index first_point_from(Index sample) const;

  Role role_ = Role::sample;
  Axis axis_;
  double offset_ = 0;
  double step_;
  Index samples_;
};

}  // namespace framepipe
