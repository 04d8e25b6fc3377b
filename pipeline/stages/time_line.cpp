#include "pipeline/stages/time_line.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/time.hpp"
#include "kernels/reshape/reshape.hpp"

namespace framepipe {
namespace {

constexpr double furthest_point = 1e18;

Index rounded_up(Index dividend, Index divisor) { return dividend / divisor + (dividend % divisor > 0 ? 1 : 0); }

Index as_point(double whole) { return static_cast<Index>(std::clamp(whole, -furthest_point, furthest_point)); }

/// A stand-in axis must give the same points as the true one did, whatever the rounding.
std::vector<Index> look_up(Chain& chain, FunctionRef<std::vector<Index>()> find) {
  LinePlace& place = chain.place();
  if (place.replayed) {
    const auto first = place.found.begin() + static_cast<Index>(*place.replayed) + 1;
    *place.replayed += 1 + static_cast<std::size_t>(first[-1]);
    return {first, first + first[-1]};
  }
  std::vector<Index> points = find();
  place.found.push_back(std::ssize(points));
  place.found.insert(place.found.end(), points.begin(), points.end());
  return points;
}

bool samples_are_time(const Signal& signal) { return signal.axes.sample.unit == "s" && !signal.lagged; }

/// Whether the role runs along the recording's own time, which no stage has named otherwise.
bool is_recording_time(const Chain& chain, Role along) {
  const Axis* before = &chain.input().axes.sample;
  if (before->unit != "s") return false;
  for (const ChainStep& step : chain.steps()) {
    if (step.has(&Traits::cuts_into_frames)) break;
    if (step.operations.empty() && step.output.axes.sample != *before) return false;
    before = &step.output.axes.sample;
  }
  return chain.place().frame_origin ? along == Role::frame : along == Role::sample && samples_are_time(chain.signal());
}

/// Where a picture draws a frame that stands for one instant, after its coordinate.
std::optional<double> place_in_frame(const Signal& signal) {
  if (signal.frame_centre) return signal.frame_centre;
  const Axis& samples = signal.axes.sample;
  return samples.size == 1 && samples_are_time(signal) ? std::optional(samples.coordinate(0)) : std::nullopt;
}

/// What a coordinate along the role lacks to count from the start time.
double origin_of(const Chain& chain, Role along) {
  const Signal& signal = chain.signal();
  if (along != Role::frame) return 0;
  const double first_sample = samples_are_time(signal) ? signal.axes.sample.coordinate(0) : 0;
  return place_in_frame(signal).value_or(chain.place().frame_origin.value_or(first_sample));
}

/// By how much the samples of this stretch's frames are numbered later than those of the recording's first.
double later_than_first(const Chain& chain) {
  const LinePlace& place = chain.place();
  if (place.frame_origin.value_or(0) == 0 || !place.recording_start) return 0;
  return chain.input().axes.sample.start - place.recording_start->coordinate;
}

double coordinate_at(const Chain& chain, Role along, const Moment& moment) {
  const Axis& input = chain.input().axes.sample;
  const bool by_clock = chain.place().sample_at && input.step && is_recording_time(chain, along);
  const double coordinate = by_clock ? input.start + chain.place().sample_at(moment) * *input.step
                                     : moment.counted_from(chain.signal().start_time);
  return coordinate - origin_of(chain, along);
}

void require_start_time(const Chain& chain, const char* option) {
  if (chain.signal().start_time) return;
  throw OptionError(option, fmt::format("{} needs the start time, which is not known; set input.start_time", option));
}

double coordinate_of(const Chain& chain, const char* option, const Length& given, Role along) {
  const Signal& signal = chain.signal();
  const Axis& axis = signal.axes[along];
  const bool in_time = is_recording_time(chain, along);
  const std::string unit = in_time ? "s" : axis.unit;
  if ((given.instant || !given.unit.empty()) && unit.empty() && axis.coordinates.empty()) chain.step(along);
  if (given.instant) {
    const bool in_frames = along == Role::sample && (chain.place().frame_origin || signal.lagged);
    if (unit != "s" || in_frames || along == Role::vector) {
      throw OptionError(option, fmt::format("{} is an instant, but {} does not run along the recording's time here; "
                                            "give a coordinate, or choose the role that does with along",
                                            option, name_of(along)));
    }
    require_start_time(chain, option);
    return coordinate_at(chain, along, {given.instant});
  }
  if (!given.unit.empty() && given.unit != unit && (!unit.empty() || !axis.step)) {
    throw OptionError(option, fmt::format("{} is in {}, but the {} axis {}; give it likewise", option, given.unit,
                                          name_of(along), unit.empty() ? "has no unit" : "is in " + unit));
  }
  const bool drawn_later = along == Role::frame && unit == "s" && place_in_frame(signal);
  if (!in_time) {
    if (along == Role::sample && samples_are_time(signal)) return given.value + later_than_first(chain);
    return given.value - (drawn_later ? origin_of(chain, along) : 0);
  }
  const std::optional<Moment>& first = chain.place().recording_start;
  const double origin = along == Role::frame && !drawn_later ? origin_of(chain, along) - later_than_first(chain) : 0;
  return coordinate_at(chain, along, {first ? first->start_time : signal.start_time, given.value + origin});
}

/// Coordinates that differ by less are the same one.
double slack_at(const Axis& axis, double coordinate) {
  const double rounding = 8 * DBL_EPSILON * std::max(std::abs(coordinate), std::abs(axis.start));
  return rounding + 1e-7 * std::abs(axis.step.value_or(0)) + (axis.unit == "s" ? instant_slack(axis) : 0);
}

/// As pairs of begin and end.
std::vector<Index> runs_between(const Axis& axis, Range limits, std::optional<double> from, std::optional<double> to) {
  const double low = from ? *from - slack_at(axis, *from) : -HUGE_VAL;
  const double high = to ? *to - slack_at(axis, *to) : HUGE_VAL;
  std::vector<Index> runs;
  if (axis.coordinates.empty()) {
    const auto edge = [&](double coordinate) {
      return as_point(std::ceil((coordinate - axis.start) / axis.step.value_or(1)));
    };
    const Range points =
        intersect(limits, axis.step < 0.0 && axis.step ? Range{edge(high), edge(low)} : Range{edge(low), edge(high)});
    if (!intersect(points, {0, axis.size}).empty()) runs = {points.begin, points.end};
    return runs;
  }
  for (Index point = 0; point < axis.size; ++point) {
    if (!(axis.coordinate(point) >= low && axis.coordinate(point) < high)) continue;
    if (runs.empty() || runs.back() != point) runs.insert(runs.end(), {point, point});
    ++runs.back();
  }
  return runs;
}

void drop_first(Chain& chain, Role along, Index points) {
  if (points == 0) return;
  Axis& axis = chain.signal().axes[along];
  if (points >= axis.size) {
    throw TooShort(along, "",
                   fmt::format("none of the {} points lies on the new grid; give a longer recording", axis.size));
  }
  axis.start = axis.coordinate(points);
  chain.add(select_evenly(chain.array(), along, points, 1, axis.size - points, false));
  if (const std::optional<Range> whole = shared_grid(chain, along)) {
    chain.place().whole = {whole->begin - points, whole->end - points};
  }
}

/// The steps from 1970 to an instant. A double holds neither the instant nor a step of 1/3 ms well enough.
long double steps_since_1970(std::int64_t start_time, double coordinate, double step) {
  const auto snapped = [](double value) -> std::optional<long double> {
    const bool whole = std::abs(value - std::round(value)) <= 4 * DBL_EPSILON * value;
    return whole ? std::optional<long double>(std::round(value)) : std::nullopt;
  };
  const long double nanoseconds = static_cast<long double>(start_time) + coordinate * 1e9L;
  if (const auto rate = snapped(1 / step)) return nanoseconds / 1e9L * *rate;
  return nanoseconds / snapped(step * 1e9).value_or(step * 1e9L);
}

}  // namespace

double instant_slack(const Axis& time) {
  const double pace = time.coordinates.size() > 1 ? time.coordinates[1] - time.coordinates[0] : time.step.value_or(1);
  return std::min(0.75e-9, std::abs(pace) / 1000);
}

std::vector<Range> points_between(Chain& chain, Role along, const std::optional<Length>& from,
                                  const std::optional<Length>& to) {
  const Axis& axis = chain.signal().axes[along];
  const std::vector<Index> edges = look_up(chain, [&] {
    const auto coordinate = [&](const char* option, const std::optional<Length>& given) {
      return given ? std::optional(coordinate_of(chain, option, *given, along)) : std::nullopt;
    };
    return runs_between(axis, shared_grid(chain, along).value_or(Range{0, axis.size}), coordinate("from", from),
                        coordinate("to", to));
  });
  const bool in_time = is_recording_time(chain, along);
  chain.place().windowed |= in_time;
  std::vector<Range> runs;
  for (std::size_t i = 0; i < edges.size(); i += 2) runs.push_back({edges[i], edges[i + 1]});
  if (!runs.empty()) return runs;

  std::string message = fmt::format("no point along {} lies {}", name_of(along),
                                    !to     ? "at or after " + to_string(*from)
                                    : !from ? "before " + to_string(*to)
                                            : "from " + to_string(*from) + " to " + to_string(*to));
  // Of a recording in stretches, only the batch knows the span.
  if (in_time && chain.place().sample_at) throw OutsideLine("", message);
  throw OptionError("", message + "; they lie " + span_of(chain, along, (from ? from : to)->instant.has_value()));
}

std::vector<Index> nearest_samples(Chain& chain, const char* option, const std::vector<Length>& places) {
  const double step = chain.step(Role::sample);
  return look_up(chain, [&] {
    const Axis& axis = chain.signal().axes.sample;
    std::vector<Index> samples;
    samples.reserve(places.size());
    for (const Length& place : places) {
      samples.push_back(as_point(std::round((coordinate_of(chain, option, place, Role::sample) - axis.start) / step)));
    }
    return samples;
  });
}

std::string to_string(const Length& place) {
  if (place.instant) return format_time(*place.instant);
  return fmt::format("{:.12g}{}{}", place.value, place.unit.empty() ? "" : " ", place.unit);
}

std::string span_of(const Chain& chain, Role along, bool as_instants) {
  const Axis& axis = chain.signal().axes[along];
  const auto [low, high] = axis.coordinates.empty()
                               ? std::ranges::minmax(std::array{axis.coordinate(0), axis.coordinate(axis.size - 1)})
                               : std::ranges::minmax(axis.coordinates);
  const auto text = [&](double coordinate) {
    const std::optional<std::int64_t>& start = chain.signal().start_time;
    const auto instant =
        as_instants && start ? add_seconds(*start, coordinate + origin_of(chain, along)) : std::nullopt;
    return to_string(Length{coordinate, axis.unit, instant});
  };
  return fmt::format("from {} to {}", text(low), text(high));
}

std::optional<Range> shared_grid(const Chain& chain, Role along) {
  const Signal& signal = chain.signal();
  const bool same_axis = signal.axes.sample.unit == chain.input().axes.sample.unit && !signal.lagged;
  return along == Role::sample && same_axis ? chain.place().whole : std::nullopt;
}

void start_on_grid(Chain& chain, Role along, Index period) {
  if (const std::optional<Range> whole = shared_grid(chain, along)) {
    drop_first(chain, along, (whole->begin % period + period) % period);
  }
}

void start_on_clock(Chain& chain, Role along, Index factor) {
  const double step = chain.step(along);
  const bool in_time =
      is_recording_time(chain, along) || (along == Role::frame && chain.signal().axes.frame.unit == "s");
  if (!in_time || step < 0) {
    throw OptionError("align",
                      fmt::format("align needs a time axis, and {} is none here; leave it out", name_of(along)));
  }
  require_start_time(chain, "align");
  const std::vector<Index> dropped = look_up(chain, [&] {
    const double first = chain.signal().axes[along].start + origin_of(chain, along);
    const long double steps = steps_since_1970(chain.signal().start_time.value_or(0), first, step);
    // Of two samples that are as near, the later one is taken.
    const auto nearest =
        static_cast<Index>(std::fmod(std::ceil(steps - 0.5L - 1e-4L), static_cast<long double>(factor)));
    return std::vector{(factor - nearest) % factor};
  });
  drop_first(chain, along, dropped.front());
}

void rescale_grid(Chain& chain, Role along, Index up, Index down) {
  if (const std::optional<Range> whole = shared_grid(chain, along)) {
    chain.place().whole = {rounded_up(whole->begin * up, down), rounded_up(whole->end * up, down)};
  }
}

}  // namespace framepipe
