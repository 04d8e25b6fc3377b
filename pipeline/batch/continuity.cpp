#include "pipeline/batch/continuity.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace framepipe {
namespace {

/// Of the distance between neighbouring vectors. Positions that were rounded differently are closer than this.
constexpr double position_tolerance = 0.01;

std::string spacing(const Axis& axis) {
  return axis.step ? fmt::format("{:g} {}", *axis.step, axis.unit) : axis.coordinates.empty() ? "unknown" : "uneven";
}

bool same_spacing(const Axis& a, const Axis& b) {
  if (!a.step || !b.step) return a.step == b.step && a.coordinates.empty() == b.coordinates.empty();
  return a.unit == b.unit && same_step(*a.step, *b.step, b.size);
}

std::string moved_vector(const Signal& first, const Signal& next) {
  if (!first.vector_ids.empty() && first.vector_ids.size() == next.vector_ids.size()) {
    const auto [was, is] = std::ranges::mismatch(first.vector_ids, next.vector_ids);
    if (was != first.vector_ids.end()) {
      return fmt::format("vector {} changes from the channel or electrode {} to {}", was - first.vector_ids.begin(),
                         printable(*was), printable(*is));
    }
  }
  const Axis& a = first.axes.vector;
  const Axis& b = next.axes.vector;
  if (a == b) return "";
  if (a.unit != b.unit)
    return fmt::format("the unit of the vectors' positions changes from '{}' to '{}'", a.unit, b.unit);
  for (Index i = 0; i < a.size; ++i) {
    const double was = a.coordinate(i);
    const double is = b.coordinate(i);
    const double pitch = a.size > 1 ? a.coordinate(i > 0 ? i - 1 : 1) - was : a.step.value_or(1);
    if (std::abs(is - was) > std::abs(pitch) * position_tolerance) {
      return fmt::format("the position of vector {} moves from {:g} to {:g}", i, was, is);
    }
  }
  return "";
}

std::string other_values(const Part& first, const Part& next) {
  const Signal& a = *first.form;
  const Signal& b = *next.form;
  const bool only_widened =
      first.stored_type == next.stored_type && !first.access.sequential && !next.access.sequential;
  if (a.type != b.type && !only_widened) {
    return fmt::format("the type changes from {} to {}", name_of(a.type), name_of(b.type));
  }
  if (a.unit != b.unit) return fmt::format("the unit changes from '{}' to '{}'", a.unit, b.unit);
  const Decoding& was = *first.decoding;
  const Decoding& is = *next.decoding;
  if (was.scale != is.scale || was.offset != is.offset || was.marks(a.type.scalar) != is.marks(a.type.scalar)) {
    return "the calibration changes";
  }
  if (!was.lengths.empty() || !is.lengths.empty()) return "the vectors differ in length";
  if (a.carrier != b.carrier) return "the carrier changes";
  if (a.geometry != b.geometry) return "the probe or its waves change";
  if (first.stage_values != next.stage_values) return "a value that the stages take from the input changes";
  return "";
}

/// The typical and the longest interval between the samples of two files with uneven stamps.
std::optional<std::pair<double, double>> intervals_of(const Part& last, const Part& next) {
  std::vector<double> intervals;
  for (const Part* part : {&last, &next}) {
    const std::vector<double> stamps = part->axis().coordinates.list();
    for (std::size_t i = 1; i < stamps.size(); ++i) intervals.push_back(stamps[i] - stamps[i - 1]);
  }
  if (intervals.empty()) return std::nullopt;
  const auto middle = intervals.begin() + (std::ssize(intervals) - 1) / 2;
  std::ranges::nth_element(intervals, middle);
  return std::pair(*middle, *std::max_element(middle, intervals.end()));
}

/// An interval between files is ordinary if it is like those inside them.
std::optional<double> uneven_jump(const Part& last, const Part& next, double tolerance) {
  const auto intervals = intervals_of(last, next);
  if (!intervals) return std::nullopt;
  const auto [typical, longest] = *intervals;
  constexpr double rarest = 30;  // Times the median. Random arrivals wait that long once in a billion.
  const double interval = next.moment(0) - last.moment(last.axis().size - 1);
  const bool ordinary = interval > -tolerance && interval <= std::min(2 * longest, rarest * typical) + tolerance;
  return ordinary ? std::nullopt : std::optional(interval - typical);
}

}  // namespace

bool same_step(double a, double b, Index points) {
  return std::abs(a - b) * std::max(static_cast<double>(points), 1000.0) < std::abs(a) / 2;
}

std::string difference(const Part& first, const Part& next) {
  const Signal& a = *first.form;
  const Signal& b = *next.form;
  for (const Role role : {Role::frame, Role::vector}) {
    if (a.axes[role].size == b.axes[role].size) continue;
    return fmt::format("the number of {}s changes from {} to {}", name_of(role), a.axes[role].size, b.axes[role].size);
  }
  for (const Role role : {Role::sample, Role::frame}) {
    const Axis& was = role == Role::sample ? first.axis() : a.axes.frame;
    const Axis& is = role == Role::sample ? next.axis() : b.axes.frame;
    if ((role == Role::frame && was.size == 1) || same_spacing(was, is)) continue;
    return fmt::format("the rate changes: the {} step goes from {} to {}", name_of(role), spacing(was), spacing(is));
  }
  if (std::string moved = moved_vector(a, b); !moved.empty()) return moved;
  if (a.order() != b.order()) return "the order of the dimensions changes";
  return other_values(first, next);
}

std::optional<double> jump_between(const Part& last, const Part& next) {
  const double tolerance = std::max(last.tolerance(), next.tolerance());
  if (!last.axis().step) return uneven_jump(last, next, tolerance);
  const double jump = next.moment(0) - last.end();
  return std::abs(jump) <= tolerance ? std::nullopt : std::optional(jump);
}

Gap gap_in_time(const Part& before, const Part& after, double jump, const std::string& where) {
  return {
      before.path, after.path, jump,
      fmt::format("{} of {:g} {} {}", jump > 0 ? "a gap" : "an overlap", std::abs(jump), before.axis().unit, where)};
}

}  // namespace framepipe
