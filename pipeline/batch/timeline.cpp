#include "pipeline/batch/timeline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/text.hpp"

namespace framepipe {
namespace {

/// Subtracts the instants as integers, since a double cannot hold them to the nanosecond.
double origin_offset(const Signal& from, const Signal& to) {
  const std::int64_t a = from.start_time.value_or(0);
  const std::int64_t b = to.start_time.value_or(0);
  constexpr std::int64_t billion = 1'000'000'000;
  const std::int64_t seconds = b / billion - a / billion;
  return static_cast<double>(seconds) + static_cast<double>(b % billion - a % billion) / 1e9;
}

double seconds_between(const Part& from, const Part& to) {
  return origin_offset(from.signal, to.signal) +
         (to.signal.axes.sample.coordinate(0) - from.signal.axes.sample.coordinate(0));
}

/// Whether the files say where they belong: by start times, or by the coordinates of their first samples.
bool are_timed(const std::vector<Part>& parts, bool one_start_time, std::vector<std::string>& warnings) {
  const auto undated = [](const Part& part) { return !part.signal.start_time; };
  const auto first_undated = std::find_if(parts.begin(), parts.end(), undated);
  if (first_undated == parts.end() && !one_start_time) return true;
  if (first_undated != parts.end() && !std::all_of(parts.begin(), parts.end(), undated)) {
    warnings.push_back(
        fmt::format("{} has no start time, so the files are joined in name order, and a break between "
                    "them cannot be found",
                    first_undated->path));
    return false;
  }
  std::set<double> starts;
  for (const Part& part : parts) starts.insert(part.signal.axes.sample.coordinate(0));
  return starts.size() == parts.size();
}

/// Steps worked out from time stamps differ a little. They agree if that adds up to less than half a point.
bool same_step(const Axis& a, const Axis& b) {
  if (!a.step || !b.step) return a.step == b.step && a.coordinates.empty() == b.coordinates.empty();
  const double points = std::max(static_cast<double>(b.size), 1000.0);
  return a.unit == b.unit && std::abs(*a.step - *b.step) * points < std::abs(*a.step) / 2;
}

std::string spacing(const Axis& axis) { return axis.step ? fmt::format("{:g} {}", *axis.step, axis.unit) : "unknown"; }

bool same_calibration(const Decoding& a, const Decoding& b, Scalar stored) {
  return a.scale == b.scale && a.offset == b.offset && a.marks(stored) == b.marks(stored);
}

/// Why `next` cannot continue a segment that starts with `first`; empty if it can.
std::string difference(const Part& first, const Part& next) {
  const Signal& a = first.signal;
  const Signal& b = next.signal;
  for (const Role role : {Role::frame, Role::vector}) {
    if (a.axes[role].size != b.axes[role].size) {
      return fmt::format("the number of {}s changes from {} to {}", name_of(role), a.axes[role].size,
                         b.axes[role].size);
    }
  }
  for (const Role role : {Role::sample, Role::vector}) {
    if (same_step(a.axes[role], b.axes[role])) continue;
    return fmt::format("the rate changes: the {} step goes from {} to {}", name_of(role), spacing(a.axes[role]),
                       spacing(b.axes[role]));
  }
  if (std::abs(a.axes.vector.start - b.axes.vector.start) > std::abs(a.axes.vector.step.value_or(1)) / 2) {
    return fmt::format("the first vector moves from {:g} to {:g}", a.axes.vector.start, b.axes.vector.start);
  }
  if (a.type != b.type) return fmt::format("the type changes from {} to {}", name_of(a.type), name_of(b.type));
  if (a.order() != b.order()) return "the order of the dimensions changes";
  if (a.unit != b.unit) return fmt::format("the unit changes from '{}' to '{}'", a.unit, b.unit);
  if (!same_calibration(first.decoding, next.decoding, a.type.scalar)) return "the calibration changes";
  if (!first.decoding.lengths.empty() || !next.decoding.lengths.empty()) return "the vectors differ in length";
  return "";
}

std::optional<Gap> gap_before(const Segment& segment, const Part& next) {
  const Part& last = segment.parts.back();
  const auto gap = [&](const std::string& kind, const std::string& reason, std::optional<double> seconds = {}) {
    return Gap{last.path, next.path, seconds,
               fmt::format("{} between {} and {}{}", kind, last.path, next.path, reason)};
  };
  const std::string reason = difference(segment.parts.front(), next);
  if (!reason.empty()) return gap("a break", ", where " + reason);
  const Axis& axis = last.signal.axes.sample;
  if (!segment.timed || !axis.step) {
    if (last.readable_run == next.readable_run) return std::nullopt;
    return gap("a gap", ", where a file cannot be read");
  }
  const double seconds = seconds_between(last, next) - static_cast<double>(axis.size) * *axis.step;
  if (std::abs(seconds) <= std::abs(*axis.step) / 2) return std::nullopt;
  return gap(fmt::format("{} of {:g} {}", seconds > 0 ? "a gap" : "an overlap", std::abs(seconds), axis.unit), "",
             seconds);
}

void join_signals(Segment& segment) {
  Signal& joined = segment.signal = segment.parts.front().signal;
  joined.resize(Role::sample, segment.parts.back().samples.end);
  std::vector<double>& coordinates = joined.axes.sample.coordinates;
  for (std::size_t i = 1; i < segment.parts.size() && !coordinates.empty(); ++i) {
    const Signal& part = segment.parts[i].signal;
    for (const double own : part.axes.sample.coordinates) coordinates.push_back(own + origin_offset(joined, part));
  }
}

}  // namespace

Part::Part(std::string file, Input input)
    : path(std::move(file)),
      stamp(input.stamp),
      files(input.files),
      resolved(std::move(input.resolved)),
      signal(input.recording->signal()),
      decoding(input.recording->decoding()),
      access(input.recording->access()) {}

Range Segment::parts_holding(Range samples) const {
  const auto before = [&](const Part& part) { return part.samples.end <= samples.begin; };
  const auto not_after = [&](const Part& part) { return part.samples.begin < samples.end; };
  return {std::partition_point(parts.begin(), parts.end(), before) - parts.begin(),
          std::partition_point(parts.begin(), parts.end(), not_after) - parts.begin()};
}

Timeline make_timeline(std::vector<Part> parts, bool one_start_time) {
  Timeline timeline;
  const bool timed = are_timed(parts, one_start_time, timeline.warnings);
  std::vector<std::size_t> order(parts.size());
  std::iota(order.begin(), order.end(), 0);
  if (timed) {
    std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
      return seconds_between(parts.front(), parts[a]) < seconds_between(parts.front(), parts[b]);
    });
  }
  for (const std::size_t place : order) {
    Part& part = parts[place];
    std::optional<Gap> gap = timeline.segments.empty() ? std::nullopt : gap_before(timeline.segments.back(), part);
    if (gap || timeline.segments.empty()) timeline.segments.emplace_back().timed = timed;
    if (gap) timeline.gaps.push_back(std::move(*gap));
    // The one start time is that of the recording, and says nothing of what follows a break.
    if (one_start_time && !timed && timeline.segments.size() > 1) part.signal.start_time.reset();
    std::vector<Part>& joined = timeline.segments.back().parts;
    const Index begin = joined.empty() ? 0 : joined.back().samples.end;
    part.samples = {begin, begin + part.signal.axes.sample.size};
    joined.push_back(std::move(part));
  }
  for (Segment& segment : timeline.segments) join_signals(segment);
  return timeline;
}

}  // namespace framepipe
