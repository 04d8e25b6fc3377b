// Whether one file of a recording continues another.
#pragma once

#include "pipeline/batch/batch.hpp"
#include "pipeline/batch/part.hpp"

namespace framepipe {

/// Steps worked out from time stamps differ a little. They agree if that adds up to less than half a point.
bool same_step(double a, double b, Index points);

/// What keeps `next` from being one array with `first`, such as "the unit changes"; empty if nothing does.
std::string difference(const Part& first, const Part& next);

/// By how much `next` starts later than expected after `last`, if that is more than their clocks allow.
std::optional<double> jump_between(const Part& last, const Part& next);

/// `where` is "between A and B" or "in A".
Gap gap_in_time(const Part& before, const Part& after, double jump, const std::string& where);

}  // namespace framepipe
