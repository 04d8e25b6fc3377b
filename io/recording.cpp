#include "io/recording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "io/file_recording.hpp"
#include "io/pipe/pipe.hpp"

namespace framepipe {
namespace {

/// Keeps the numbers that the config leaves alone true in its unit: a start stays the same count of steps.
void change_unit(const AxisOverride& given, const std::string& name, const std::string& path, Axis& axis) {
  if (given.unit.empty() || axis.unit.empty() || given.unit == axis.unit) return;
  const bool starts_at_0 = given.start || axis.start == 0;
  if (!given.step || (!axis.step && !starts_at_0)) {
    throw UsageError(
        fmt::format("{0}: the {1} axis is in {2}, but the config has it in {3}. Give both input.{1}_step "
                    "and input.{1}_start in {3}.",
                    path, name, axis.unit, given.unit));
  }
  if (!axis.step) return;
  const double ratio = *given.step / *axis.step;
  axis.start *= ratio;
  for (Break& next : axis.breaks) next.coordinate *= ratio;
}

void override_axis(const AxisOverride& given, Role role, const std::string& path, Axis& axis, RecordingFacts& facts) {
  const std::string name = name_of(role);
  change_unit(given, name, path, axis);
  if (given.step) {
    axis.step = given.step;
    axis.coordinates.clear();
    facts.origins[name + "_step"] = "the config";
  }
  if (given.start) {
    for (double& coordinate : axis.coordinates) coordinate += *given.start - axis.start;
    for (Break& next : axis.breaks) next.coordinate += *given.start - axis.start;
    axis.start = *given.start;
    facts.origins[name + "_start"] = "the config";
  }
  if (!given.unit.empty()) axis.unit = given.unit;
  if (given.step && axis.unit.empty()) axis.unit = role == Role::vector ? "m" : "s";
  if (role == Role::sample && axis.unit == "s" && facts.origins.contains("sample_step")) {
    facts.origins["sample_rate"] = facts.origins["sample_step"];
  }
}

void check_lengths(const std::vector<Index>& lengths, const Shape& shape, const std::string& path) {
  if (std::ssize(lengths) != shape.vector && std::ssize(lengths) != shape.frame * shape.vector) {
    throw UsageError(
        fmt::format("{}: input.lengths has {} values, but there are {} vectors in each of {} frames. Give "
                    "one per vector.",
                    path, lengths.size(), shape.vector, shape.frame));
  }
  for (const Index length : lengths) {
    if (length >= 0 && length <= shape.sample) continue;
    throw UsageError(
        fmt::format("{}: input.lengths holds {}, but lengths must be 0 to {}.", path, length, shape.sample));
  }
}

}  // namespace

void apply_overrides(const InputOptions& options, const std::string& path, Signal& signal, Decoding& decoding,
                     RecordingFacts& facts) {
  for (const Role role : all_roles) override_axis(options.overrides[role], role, path, signal.axes[role], facts);
  if (options.start_time) {
    signal.start_time = options.start_time;
    facts.origins["start_time"] = "the config";
  }
  if (const auto& given = options.tolerance) {
    signal.clock_tolerance = given->value * (given->unit.empty() ? std::abs(signal.axes.sample.step.value_or(1)) : 1);
  }
  if (options.lengths.empty()) return;
  check_lengths(options.lengths, signal.shape(), path);
  if (decoding.lengths.empty()) decoding.lengths = options.lengths;
  for (std::size_t i = 0; i < decoding.lengths.size(); ++i) {
    decoding.lengths[i] = std::min(decoding.lengths[i], options.lengths[i % options.lengths.size()]);
  }
}

std::unique_ptr<Recording> open_recording(const std::string& path, const InputOptions& options) {
  if (is_stream(path)) return open_stream(path, options);
  return std::make_unique<FileRecording>(path, options);
}

}  // namespace framepipe
