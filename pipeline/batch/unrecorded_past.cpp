#include "pipeline/batch/unrecorded_past.hpp"

#include <fmt/core.h>

#include <cmath>

#include "pipeline/batch/stretch_plan.hpp"

namespace framepipe {
namespace {

constexpr Index longest_period = Index{1} << 28;

/// An output's first point, the one after its last, and their spacing: in samples after a moment of an input.
struct Span {
  double begin;
  double end;
  double spacing;
};

std::optional<Span> span_of(const std::string& output, const Part& part, const Moment& from) {
  try {
    const Signal signal = open_input(output, {})->signal();
    const bool framed = signal.axes.frame.step && !part.form->axes.frame.step;
    const Axis& axis = framed ? signal.axes.frame : signal.axes.sample;
    const std::optional<double> step = part.axis().step;
    if (!step || !axis.step || signal.start_time.has_value() != from.start_time.has_value()) return std::nullopt;
    const double begin = (Moment{signal.start_time, axis.start + (framed ? part.axis().start : 0)} - from) / *step;
    const double spacing = *axis.step / *step;
    return Span{begin, begin + static_cast<double>(axis.size) * spacing, spacing};
  } catch (const std::runtime_error&) {
    check_interrupt();
    return std::nullopt;  // It is no recording that this one could continue.
  }
}

/// The fewest deleted samples with which one of the `points` falls `phase` samples into the series.
Index past_with_phase(double phase, const Axis& points, Index period) {
  const auto miss = [&](Index deleted) {
    return std::abs(std::remainder(static_cast<double>(deleted) + phase - points.start, points.step.value_or(1)));
  };
  Index best = 1;
  for (Index deleted = 2; deleted <= period; ++deleted) best = miss(deleted) < miss(best) - 1e-6 ? deleted : best;
  return best;
}

/// Undated outputs count from the recording's start, but `point` may lie up to one spacing into the series.
std::optional<Index> past_before(double point, double spacing, Index file_samples) {
  const auto at_most = static_cast<Index>(std::floor(point + 1e-6));
  const Index whole_files = at_most / file_samples * file_samples;
  if (spacing <= 1) return at_most;
  const bool fits = point - static_cast<double>(whole_files) < spacing && spacing <= static_cast<double>(file_samples);
  return fits ? std::optional(whole_files) : std::nullopt;
}

std::optional<Index> deleted_samples(const Series& series, const TimeMap& map, const std::string& orphan,
                                     const std::string& own) {
  const Part& first = series.parts.front();
  const Index period = map.counts_from_start() ? 0 : map.period(longest_period).value_or(0);
  const std::optional<Span> span = span_of(own.empty() ? orphan : own, first, first.moment(0));
  if (!span) return period == 1 ? std::optional<Index>(1) : std::nullopt;
  const double point = own.empty() ? span->end : span->begin;
  if (!series.timed) return past_before(point, span->spacing, first.axis().size);
  return period > 0 ? std::optional(past_with_phase(point, map.result().axis, period)) : std::nullopt;
}

}  // namespace

bool adjoins(const std::string& output, const Series& series, Side side) {
  if (!series.timed) return true;
  const Part& edge = side == Side::before ? series.parts.front() : series.parts.back();
  const std::optional<Span> span = span_of(output, edge, side == Side::before ? edge.moment(0) : edge.end());
  if (!span) return false;
  // The first point after a file's edge lies within one spacing of it.
  const double point = side == Side::before ? span->end : span->begin;
  const double slack = edge.tolerance() / edge.axis().step.value_or(1);
  return point >= -slack && point <= span->spacing + slack;
}

GridPlace unrecorded_past(const Config& config, const Series& series, const std::string& orphan, const Lineage& lineage,
                          const std::string& own) {
  const Part& first = series.parts.front();
  const Signal signal = series.signal_of(series.stretches().front());
  if (digest_of_stages(plan_for(config, first, signal).settings) != lineage.stages) return {};
  const TimeMap map(plan_for(config, first, TimeMap::probe_for(signal)).chain);
  if (const std::optional<Index> deleted = deleted_samples(series, map, orphan, own)) {
    return {*deleted, first.axis().start, first.axis().step.value_or(0)};
  }
  throw RunError(fmt::format(
      "{} comes from an earlier version of framepipe and from inputs that are gone, and does not tell how to continue "
      "it; bring those inputs back, or write the new outputs to another folder",
      orphan));
}

}  // namespace framepipe
