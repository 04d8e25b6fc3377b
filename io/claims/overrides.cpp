// The config's own statements, which beat the file's.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/sites.hpp"
#include "base/time.hpp"
#include "io/claims/reading.hpp"

namespace framepipe::claims {
namespace {

constexpr const char* config_origin = "the config";

/// A bare number is in the file's unit, if that is one that a config could name.
std::string unit_given(const AxisOverride& given, Role role, const Axis& axis) {
  if (!given.unit.empty()) return given.unit;
  return !given.step || parse_stored_unit(axis.unit) ? axis.unit : usual_unit(role);
}

/// Gives the axis another step. Where that changes the unit, its start stays the same count of steps; where it
/// corrects the clock, so do its gaps.
void replace_step(double step, bool new_unit, Role role, Signal& signal) {
  Axis& axis = signal.axes[role];
  std::optional<double> old = axis.step;
  if (!old && axis.coordinates.size() > 1) {
    if (role == Role::sample && axis.unit == "s") {
      axis.breaks = pauses_in(axis.coordinates.list(), signal.clock_tolerance.value_or(0));
    }
    const Range first = axis.stretches().front();
    old = (axis.coordinate(first.end - 1) - axis.start) / static_cast<double>(first.size() - 1);
  }
  // Uneven times keep their pauses as they are stamped.
  const bool rescales = old && std::isnormal(*old) && (new_unit || (axis.step && !is_same_step(*old, step)));
  const double ratio = rescales ? step / *old : 1;
  const double start = new_unit ? axis.start * ratio : axis.start;
  for (Break& next : axis.breaks) next.coordinate = start + (next.coordinate - axis.start) * ratio;
  if (role == Role::sample && signal.clock_tolerance) *signal.clock_tolerance *= std::abs(ratio);
  axis.start = start;
  axis.step = step;
  axis.coordinates.clear();
}

void override_axis(const AxisOverride& given, Role role, const std::string& file, Signal& signal, Claims& claims) {
  Axis& axis = signal.axes[role];
  const std::string unit = unit_given(given, role, axis);
  const bool new_unit = unit != axis.unit;
  const bool start_converts = given.start || axis.start == 0 || axis.step || axis.coordinates.size() > 1;
  if (new_unit && !axis.unit.empty() && (!given.step || !start_converts)) {
    throw UsageError(
        fmt::format("{0}: the {1} axis is in {2}, but the config has it in {3}. Give both input.{1}_step "
                    "and input.{1}_start in {3}.",
                    file, name_of(role), axis.unit, unit));
  }
  if (given.step) {
    replace_step(*given.step, new_unit, role, signal);
    claims.impose({key_of(role, "step"), *given.step, unit, config_origin});
  }
  if (given.start) {
    move_start(axis, *given.start);
    claims.impose({key_of(role, "start"), *given.start, unit, config_origin});
  }
  axis.unit = unit;
}

void override_tolerance(const ClockTolerance& given, const std::string& file, Signal& signal, Claims& claims) {
  const Axis& axis = signal.axes.sample;
  if (!given.unit.empty() && !axis.unit.empty() && given.unit != axis.unit) {
    throw UsageError(fmt::format("{}: input.tolerance is in {}, but the sample axis is in {}. Give a count of samples.",
                                 file, given.unit, axis.unit));
  }
  if (given.unit.empty() && !axis.step) return;
  signal.clock_tolerance = given.value * (given.unit.empty() ? std::abs(*axis.step) : 1);
  claims.impose({"tolerance", *signal.clock_tolerance, axis.unit, config_origin});
}

void override_lengths(const std::vector<Index>& lengths, const Shape& shape, const std::string& file,
                      Decoding& decoding) {
  if (std::ssize(lengths) != shape.vector && std::ssize(lengths) != shape.frame * shape.vector) {
    throw UsageError(
        fmt::format("{}: input.lengths has {} values, but there are {} vectors in each of {} frames. Give "
                    "one per vector.",
                    file, lengths.size(), shape.vector, shape.frame));
  }
  for (const Index length : lengths) {
    if (length >= 0 && length <= shape.sample) continue;
    throw UsageError(
        fmt::format("{}: input.lengths holds {}, but lengths must be 0 to {}.", file, length, shape.sample));
  }
  if (decoding.lengths.empty()) decoding.lengths = lengths;
  for (std::size_t i = 0; i < decoding.lengths.size(); ++i) {
    decoding.lengths[i] = std::min(decoding.lengths[i], lengths[i % lengths.size()]);
  }
}

void override_positions(const InputOptions& options, const std::string& file, Signal& signal, Claims& claims) {
  const Index vectors = signal.axes.vector.size;
  const Index count = std::ssize(options.positions);
  const Index most = std::ssize(position_lists);
  const Index columns = options.position_columns > 0 ? options.position_columns : vectors == 1 ? count : 1;
  // MATLAB's files hold one row per coordinate.
  const bool transposed = columns > most && columns == vectors && count / columns <= most;
  if (!transposed && (count / columns != vectors || columns > most)) {
    throw UsageError(
        fmt::format("{}: input.positions has {} rows of {}, but there are {} vectors. Give one row of 1 "
                    "to {} coordinates per vector.",
                    file, count / columns, columns, vectors, most));
  }
  for (Index c = 0; c < most; ++c) {
    const char* name = position_lists[static_cast<std::size_t>(c)];
    signal.geometry.erase(name);
    if (c >= count / vectors) {
      claims.withdraw(name);
      continue;
    }
    std::vector<double>& values = signal.geometry[name];
    for (Index v = 0; v < vectors; ++v) {
      values.push_back(options.positions[static_cast<std::size_t>(transposed ? c * vectors + v : v * columns + c)]);
    }
    claims.impose({name, fmt::format("{} values", vectors), "", config_origin});
  }
}

void override_groups(const std::vector<Index>& groups, const std::string& file, Signal& signal, Claims& claims) {
  if (std::ssize(groups) != signal.axes.vector.size) {
    throw UsageError(fmt::format("{}: input.groups has {} values, but there are {} vectors. Give one per vector.", file,
                                 groups.size(), signal.axes.vector.size));
  }
  signal.geometry[group_list].assign(groups.begin(), groups.end());
  claims.impose({group_list, fmt::format("{} values", groups.size()), "", config_origin});
}

}  // namespace

void apply_overrides(const InputOptions& options, const std::string& file, Signal& signal, Decoding& decoding,
                     Claims& claims) {
  for (const Role role : all_roles) override_axis(options.overrides[role], role, file, signal, claims);
  if (options.start_time) {
    signal.start_time = options.start_time;
    claims.impose({"start_time", format_time(*options.start_time), "", config_origin});
  }
  if (options.tolerance) override_tolerance(*options.tolerance, file, signal, claims);
  if (!options.lengths.empty()) override_lengths(options.lengths, signal.shape(), file, decoding);
  if (!options.positions.empty()) override_positions(options, file, signal, claims);
  if (!options.groups.empty()) override_groups(options.groups, file, signal, claims);
}

}  // namespace framepipe::claims
