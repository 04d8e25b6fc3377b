#include "pipeline/batch/time_map.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "pipeline/batch/clock.hpp"

namespace framepipe {
namespace {

/// `axis` with its coordinates moved by `offset`, and then counted in steps.
Axis in_steps(Axis axis, double offset, double step) {
  axis.start = (axis.start + offset) / step;
  if (axis.step) *axis.step /= step;
  axis.coordinates = Coordinates::by_rule(
      std::ssize(axis.coordinates),
      [all = axis.coordinates, offset, step](Index i) { return (all[static_cast<std::size_t>(i)] + offset) / step; });
  return axis;
}

/// `axis` in places among the rising `stamps`, with their fractions.
Axis among(const Axis& stamps, const Axis& axis) {
  const auto place_of = [stamps, axis](Index point) {
    const double wanted = axis.coordinate(point);
    const Index before = first_stamp_from(stamps, {1, stamps.size - 1}, wanted) - 1;
    const double interval = stamps.coordinate(before + 1) - stamps.coordinate(before);
    return static_cast<double>(before) + (interval > 0 ? (wanted - stamps.coordinate(before)) / interval : 0);
  };
  return {axis.size, place_of(0), {}, axis.unit, Coordinates::by_rule(axis.size, place_of)};
}

/// Where the input of a step's first point begins. It may drop some to get onto a grid.
double first_taken(const ChainStep& step, const TimeGrid& before) {
  Box box = whole({1, 1, 1});
  for (auto each = step.operations.rbegin(); each != step.operations.rend(); ++each) box = (*each)->input_box(box);
  return before.axis.coordinate(box[before.role].begin);
}

/// What a step does that leaves no time axis, if it does.
const char* fault_of(const ChainStep& step, const TimeGrid& before, const TimeGrid& after) {
  const Axis& axis = after.axis;
  const bool spaced = axis.size == 1 || axis.step || !axis.coordinates.empty();
  const bool other_meaning = after.role == before.role && (axis.unit != before.axis.unit || !spaced);
  const bool lags = axis.coordinate(0) < -0.5;  // They lie before the recording's start.
  const auto takes_line = [&](const auto& operation) {
    return operation->need(after.role) == Need::reduction || operation->need(after.role) == Need::whole;
  };
  const bool sums_up = axis.size == 1 && before.axis.size > 1 && !step.has(&Traits::groups_points, after.role) &&
                       after.role == before.role && std::ranges::any_of(step.operations, takes_line);
  const auto trades_roles = [&](const auto& operation) {
    const Traits& traits = operation->traits();
    const auto has_margin = [&](Role role) { return traits.needs[role] == Need::margin; };
    return traits.mixes_roles && !traits.cuts_into_frames && has_margin(after.role) &&
           std::ranges::count_if(all_roles, has_margin) > 1;
  };
  const bool replaced =
      (step.operations.empty() && axis != before.axis) || std::ranges::any_of(step.operations, trades_roles);
  if (sums_up || other_meaning || lags || replaced) return "removes the time axis";
  const bool rising = std::ranges::is_sorted(axis.coordinates) && axis.coordinate(axis.size - 1) >= axis.coordinate(0);
  return rising ? nullptr : "changes the order in time";
}

}  // namespace

Index TimeGrid::first_point_from(Index sample) const {
  if (sample == 0 || sample == samples) return sample == 0 ? 0 : axis.size;
  return first_point_at(static_cast<double>(sample));
}

Index TimeGrid::first_point_at(double sample) const {
  // A point that falls on a file's first sample belongs to that file, however its coordinate was rounded.
  const double edge = sample * (1 - 1e-15) - 1e-6;
  Range candidates{0, axis.size};
  while (!candidates.empty()) {
    const Index middle = candidates.begin + candidates.size() / 2;
    candidates = axis.coordinate(middle) < edge ? Range{middle + 1, candidates.end} : Range{candidates.begin, middle};
  }
  return candidates.begin;
}

bool TimeMap::regrids_stamps(const Chain& chain) {
  const Axis& input = chain.input().axes.sample;
  if (input.step || input.coordinates.empty() || !(input.coordinates.back() > input.coordinates.front())) return false;
  const auto even = std::ranges::find_if(chain.steps(), [](const ChainStep& step) {
    return step.output.axes.sample.step || step.has(&Traits::cuts_into_frames);
  });
  return even != chain.steps().end() && even->output.axes.sample.step &&
         even->has(&Traits::uses_position, Role::sample);
}

Signal TimeMap::probe_for(Signal signal) {
  Axis& axis = signal.axes.sample;
  axis = {axis.size, 0, axis.step.value_or(1), axis.unit.empty() && !axis.step ? "s" : axis.unit};
  return signal;
}

TimeMap::TimeMap(const Chain& probe) {
  const Axis& input = probe.input().axes.sample;
  double offset = -input.coordinate(0);
  const double mean_step = (input.coordinate(input.size - 1) + offset) / static_cast<double>(input.size - 1);
  const double input_step = input.step ? *input.step : mean_step;
  grids_.push_back({Role::sample, in_steps(input, offset, input_step), 1, input.size});
  const bool dated = probe.input().start_time.has_value();
  Index stacked = probe.input().stacked;
  Index frames = probe.input().axes.frame.size;
  for (const ChainStep& step : probe.steps()) {
    const TimeGrid& before = grids_.back();
    TimeGrid after = before;
    const auto refuse = [&](const char* fault) {
      throw NoTimeAxis(fmt::format("{} {}", step.stage, fault), std::ssize(grids_) - 1);
    };
    const bool averages_all = step.output.stacked == frames && stacked != frames;
    if (before.role == Role::frame && averages_all) refuse("removes the time axis");
    if (step.has(&Traits::uses_length, before.role)) lengths_used_.push_back(before.axis.size);
    counts_from_start_ = counts_from_start_ || step.has(&Traits::uses_position, before.role);
    spans_gaps_ = spans_gaps_ || step.has(&Traits::spans_gaps, before.role);
    if (step.has(&Traits::cuts_into_frames)) {
      if (frames > 1 || before.role == Role::frame) refuse("interleaves the times of several frames");
      if (step.has(&Traits::uses_position, Role::sample)) refuse("takes its frames from anywhere in the recording");
      const auto length = static_cast<double>(step.output.axes.sample.size - 1);
      after.role = Role::frame;
      after.span = std::llround(length * before.axis.step.value_or(1)) + 1;
      offset = first_taken(step, before) * input_step - step.output.axes.frame.start;
    }
    after.axis = in_steps(step.output.axes[after.role], offset, input_step);
    // A group lies at its centre, but needs only its first point.
    if (step.has(&Traits::groups_points, after.role))
      after.span -= static_cast<Index>(after.axis.start - first_taken(step, before) + 1e-6);
    if (dated && !step.output.start_time) refuse("gives each vector a time of its own");
    if (const char* fault = fault_of(step, before, after)) refuse(fault);
    stacked = step.output.stacked;
    frames = step.output.axes.frame.size;
    grids_.push_back(std::move(after));
  }
  if (input.step) return;
  const Axis stamps = grids_.front().axis;
  for (TimeGrid& grid : grids_) grid.axis = among(stamps, grid.axis);
}

std::optional<Index> TimeMap::period(Index limit) const {
  Index period = 1;
  for (const TimeGrid& grid : grids_) {
    if (!grid.axis.step) return std::nullopt;
    const auto fits = [&](Index samples) {
      const double points = static_cast<double>(samples) / *grid.axis.step;
      return std::abs(points - std::round(points)) < 1e-12 * points;
    };
    const Index stride = period;
    while (period <= limit && !fits(period)) period += stride;
  }
  return period <= limit ? std::optional(period) : std::nullopt;
}

}  // namespace framepipe
