#include "pipeline/batch/rivals.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace framepipe {
namespace {

/// Nothing for a series without times.
std::optional<Range> intervals_of(const Series& series, std::int64_t every) {
  TimeSpan span;
  span.add(series);
  if (!span.ends) return std::nullopt;
  const std::optional<std::int64_t> begin = instant_of(span.ends->first);
  const std::optional<std::int64_t> end = instant_of(span.ends->second);
  if (!begin || !end) return std::nullopt;
  return Range{interval_of(*begin, every), interval_of(*end, every) + 1};
}

/// Only these need to be planned ahead. Series come in the order of their starts.
std::set<std::size_t> series_that_meet(const Timeline& timeline, std::int64_t every) {
  std::set<std::size_t> meeting;
  std::optional<std::pair<std::size_t, Index>> furthest;
  for (std::size_t i = 0; i < timeline.series.size(); ++i) {
    const std::optional<Range> intervals = intervals_of(timeline.series[i], every);
    if (!intervals) continue;
    if (furthest && intervals->begin < furthest->second) meeting.insert({furthest->first, i});
    if (!furthest || intervals->end > furthest->second) furthest = {i, intervals->end};
  }
  return meeting;
}

std::vector<std::int64_t> starts_of_outputs(const Batch& batch, const Series& series) {
  std::vector<std::int64_t> starts;
  try {
    const SeriesPlan plan(batch.config, series, batch.output, batch.longest_stretch);
    for (Index output = 0; output < plan.outputs(); ++output)
      starts.push_back(plan.cutout(output).name.time.value_or(0));
  } catch (const std::runtime_error&) {
    check_interrupt();  // The series reports its error in its turn.
  }
  return starts;
}

}  // namespace

std::string refusal_to_span(const Gap& gap, const char* otherwise) {
  if (!gap.seconds) {
    return fmt::format(
        "there is {}, and one result cannot span it, since input.gaps: missing joins only across a known "
        "time; {}",
        gap.description, otherwise);
  }
  return fmt::format(
      "there is {}, and one result cannot span it; set input.gaps: missing to join the sides, or {}. If "
      "only the clock is off, raise input.tolerance",
      gap.description, otherwise);
}

std::vector<std::size_t> series_with_points(const Batch& batch, const Timeline& timeline) {
  const Index longest = timeline.longest_stretch();
  std::vector<std::size_t> found;
  std::exception_ptr nothing;
  for (std::size_t i = 0; i < timeline.series.size() && found.size() < 2; ++i) {
    try {
      const SeriesPlan plan(batch.config, timeline.series[i], batch.output, longest);
    } catch (const NothingInLine&) {
      if (!nothing) nothing = std::current_exception();
      continue;
    } catch (const std::runtime_error&) {
      check_interrupt();  // The series reports its error in its turn.
    }
    found.push_back(i);
  }
  if (found.empty()) std::rethrow_exception(nothing);
  return found;
}

void settle_intervals(const Batch& batch, Timeline& timeline) {
  std::map<std::int64_t, std::size_t> holders;
  for (const std::size_t number : series_that_meet(timeline, batch.config.every())) {
    Series& series = timeline.series[number];
    const std::vector<std::int64_t> starts = starts_of_outputs(batch, series);
    for (const std::int64_t start : starts) {
      const auto [holder, fresh] = holders.emplace(start, number);
      if (fresh) continue;
      Series& rival = timeline.series[std::exchange(holder->second, number)];
      const Gap& gap = timeline.gaps[number - 1];
      // No key joins files of another kind, and the rest of the interval should not be lost for that.
      if (!gap.seconds && start == starts.front()) {
        series.named_by_start = true;
        continue;
      }
      series.refused[start] = refusal_to_span(gap, "write one output per input, without output.every");
      if (gap.seconds) rival.refused.emplace(start, series.refused[start]);
    }
  }
}

void TimeSpan::add(const Series& series) {
  if (!Clock::exists(series)) return;
  const std::vector<Stretch> stretches = series.stretches();
  add(TimeSpan{{{series.start_of(stretches.front().pieces.front()), series.end_of(stretches.back().pieces.back())}}});
}

void TimeSpan::add(const TimeSpan& other) {
  if (!ends) ends = other.ends;
  if (!ends || !other.ends) return;
  const auto& [begin, end] = *other.ends;
  if (begin.start_time.has_value() != ends->first.start_time.has_value()) return;
  if (begin - ends->first < 0) ends->first = begin;
  if (end - ends->second > 0) ends->second = end;
}

Error TimeSpan::explain(const NothingInLine& error) const {
  std::string text = error.what();
  if (ends) text += fmt::format("; the recording lasts from {} to {}", to_string(ends->first), to_string(ends->second));
  return {Error::Kind::config, text, error.location().in_file()};
}

}  // namespace framepipe
