// Breaks part a recording into series, and several of those may want the same output.
#pragma once

#include "pipeline/batch/series_run.hpp"

namespace framepipe {

/// Says that one output cannot span a gap, and what can be done.
std::string refusal_to_span(const Gap& gap, const char* otherwise);

/// The series that have a point in the result, up to the second: a window in time may leave out the others.
/// Throws NothingInLine if there is none.
std::vector<std::size_t> series_with_points(const Batch& batch, const Timeline& timeline);

/// Under `output.every`, settles who writes each interval that several series have points in.
void settle_intervals(const Batch& batch, Timeline& timeline);

/// From the first sample of some series to the end of their last.
struct TimeSpan {
  void add(const Series& series);
  void add(const TimeSpan& other);
  /// The message of a window that holds nothing, with the span if that is known.
  Error explain(const NothingInLine& error) const;

  std::optional<std::pair<Moment, Moment>> ends;
};

}  // namespace framepipe
