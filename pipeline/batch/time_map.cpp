#include "pipeline/batch/time_map.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"

namespace framepipe {
namespace {

[[noreturn]] void refuse(const std::string& stage, const char* what) {
  throw UsageError(
      fmt::format("{} {}, so the result cannot be shared out among the inputs; write one output (a path "
                  "without {{stem}}), or turn input.continuous off",
                  stage, what));
}

}  // namespace

Signal TimeMap::probe_for(Signal signal) {
  Axis& axis = signal.axes.sample;
  axis = {axis.size, 0, axis.step.value_or(1), axis.unit.empty() && !axis.step ? "s" : axis.unit};
  return signal;
}

TimeMap::TimeMap(const Chain& probe)
    : axis_(probe.input().axes.sample), step_(axis_.step.value_or(1)), samples_(axis_.size) {
  Index frames = probe.input().axes.frame.size;
  for (const ChainStep& step : probe.steps()) {
    const bool splits = step.stage == "split";
    if (splits && (frames > 1 || role_ == Role::frame)) refuse(step.stage, "interleaves the times of several frames");
    if (splits) {
      role_ = Role::frame;
      offset_ = axis_.start - step.output.axes.frame.start;
    }
    const Axis& axis = step.output.axes[role_];
    const bool reduced = axis.size == 1 && axis_.size > 1 && step.stage != "select";
    const bool other_meaning = axis.unit != axis_.unit || (axis.size > 1 && !axis.step && axis.coordinates.empty());
    if (!splits && (reduced || other_meaning)) refuse(step.stage, "removes the time axis");
    axis_ = axis;
    frames = step.output.axes.frame.size;
    // Lags lie before the recording's start.
    if (sample_of(0) < -0.5) refuse(step.stage, "removes the time axis");
    const bool rising = std::is_sorted(axis.coordinates.begin(), axis.coordinates.end(),
                                       [&](double a, double b) { return a / step_ < b / step_; });
    if (!rising || sample_of(axis.size - 1) < sample_of(0)) refuse(step.stage, "changes the order in time");
  }
}

Index TimeMap::first_point_from(Index sample) const {
  if (sample == 0 || sample == samples_) return sample == 0 ? 0 : axis_.size;
  // A point that falls on a file's first sample belongs to that file, however its coordinate was rounded.
  const double edge = static_cast<double>(sample) * (1 - 1e-15) - 1e-6;
  Range candidates{0, axis_.size};
  while (!candidates.empty()) {
    const Index middle = candidates.begin + candidates.size() / 2;
    candidates = sample_of(middle) < edge ? Range{middle + 1, candidates.end} : Range{candidates.begin, middle};
  }
  return candidates.begin;
}

Range TimeMap::points_in(Range samples) const {
  return {first_point_from(samples.begin), first_point_from(samples.end)};
}

}  // namespace framepipe
