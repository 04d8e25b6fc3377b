#include "pipeline/batch/segment_plan.hpp"

#include <fmt/core.h>

#include "base/time.hpp"
#include "pipeline/batch/time_map.hpp"

namespace framepipe {
namespace {

/// These stages read no neighbours, yet weigh each point by its place in the whole line.
bool stretches_with_line(const Node& stage, Role role) {
  const Node* along = stage.items.front().find("along");
  const std::string& name = stage.keys.front().text;
  return (name == "taper" || name == "time_gain") && along != nullptr && along->text == name_of(role);
}

}  // namespace

SegmentPlan::SegmentPlan(const Config& config, const Segment& segment, const PathPattern& output)
    : config_(config), segment_(segment), output_(output), recipe_(plan(segment.signal, common_)), file_sums_{0} {
  for (const ChainStep& step : chain().steps()) {
    for (const auto& operation : step.operations) has_tables_ = has_tables_ || operation->make_observer() != nullptr;
  }
  if (output.per_input() && segment.parts.size() > 1) {
    Fingerprint unused;
    const TimeMap map(plan(TimeMap::probe_for(segment.signal), unused).chain);
    role_ = map.role();
    for (const Part& part : segment.parts) points_.push_back(map.points_in(part.samples));
  } else {
    points_.push_back({0, chain().signal().axes.sample.size});
  }

  common_.add(to_yaml(recipe_.settings));
  for (const Node& stage : recipe_.settings.find("stages")->items) {
    if (stretches_with_line(stage, role_)) common_.add(segment.signal.axes.sample.size);
  }
  for (const Part& part : segment.parts) {
    file_sums_.push_back(file_sums_.back() + Fingerprint(part.files).add(part.samples.begin).value());
  }
}

Recipe SegmentPlan::plan(const Signal& signal, Fingerprint& used, std::optional<Scalar> precision) const {
  const Part& first = segment_.parts.front();
  return config_.recipe(signal, first.resolved, lookup_in(first.path, used), precision);
}

Chain SegmentPlan::exact_chain() const {
  Fingerprint unused;
  return plan(segment_.signal, unused, Scalar::f64).chain;
}

Box SegmentPlan::box(Index first, Index last) const {
  Box result = whole(chain().signal().shape());
  result[role_] = {points(first).begin, points(last).end};
  return result;
}

Range SegmentPlan::needed_parts(Index output) const {
  if (has_tables_ || points_.size() == 1) return {0, static_cast<Index>(segment_.parts.size())};
  return segment_.parts_holding(dependency(chain(), box(output, output)).sample);
}

Signal SegmentPlan::signal_of(Index output) const {
  Signal signal = chain().signal();
  if (points_.size() == 1) return signal;
  const Part& part = segment_.parts[static_cast<std::size_t>(output)];
  const Range own = points(output);
  Axis& axis = signal.axes[role_];
  if (axis.step || !axis.coordinates.empty()) axis.start = axis.coordinate(own.begin);
  if (!axis.coordinates.empty()) {
    axis.coordinates = std::vector(axis.coordinates.begin() + own.begin, axis.coordinates.begin() + own.end);
  }
  signal.resize(role_, own.size());
  signal.history = part.signal.history;
  if (segment_.timed && role_ == Role::sample) {
    // Each output counts from its own input's start, so a clock that drifts a little from file to file stays true.
    const bool spaced = axis.step || !axis.coordinates.empty();
    const double joined = spaced ? segment_.signal.axes.sample.coordinate(part.samples.begin) : axis.start;
    const double shift = part.signal.axes.sample.coordinate(0) - joined;
    axis.start += shift;
    for (double& coordinate : axis.coordinates) coordinate += shift;
    signal.start_time = part.signal.start_time;
  }
  if (role_ == Role::frame && signal.start_time && axis.unit == "s") {
    // After `split` the sample axis may be frequency or lag, so it is `start_time` that moves to the first frame.
    const double shift =
        part.signal.axes.sample.coordinate(0) - segment_.signal.axes.sample.coordinate(part.samples.begin);
    const auto first_frame = segment_.timed && part.signal.start_time
                                 ? add_seconds(*part.signal.start_time, axis.start + shift)
                                 : add_seconds(*signal.start_time, axis.start);
    if (first_frame) {
      signal.start_time = first_frame;
      for (double& coordinate : axis.coordinates) coordinate -= axis.start;
      axis.start = 0;
    }
  }
  return signal;
}

std::string SegmentPlan::fingerprint_of(Index output, const Signal& signal) const {
  const Range needed = needed_parts(output);
  const auto sum_before = [&](Index part) { return file_sums_[static_cast<std::size_t>(part)]; };
  Fingerprint fingerprint = common_;
  fingerprint.add(std::to_string(sum_before(needed.end) - sum_before(needed.begin)));
  fingerprint.add(std::to_string(sum_before(output + 1) - sum_before(output)));
  fingerprint.add(points(output).begin).add(points(output).end).add(fmt::format("{}", signal.axes[role_].start));
  fingerprint.add(signal.start_time.value_or(0));
  // A result that reaches the end of the recording changes when that grows.
  const auto parts = static_cast<Index>(segment_.parts.size());
  if (needed.end == parts || output + 1 == parts) fingerprint.add(segment_.signal.axes.sample.size);
  return fingerprint.text();
}

Target SegmentPlan::target(Index output) const {
  const Part& part = segment_.parts[static_cast<std::size_t>(output)];
  Target target{part.path, recipe_.output, signal_of(output), part.resolved.options};
  target.options.path = output_.for_input(part.path);
  target.options.fingerprint = fingerprint_of(output, target.signal);
  std::vector<std::string> inputs{part.path};
  for (std::size_t i = 1; i < segment_.parts.size() && !output_.per_input(); ++i)
    inputs.push_back(segment_.parts[i].path);
  target.signal.history.push_back(recipe_.history(inputs, target.options.path));
  return target;
}

}  // namespace framepipe
