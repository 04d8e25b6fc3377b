#include "pipeline/batch/output_signal.hpp"

#include <algorithm>
#include <cmath>

#include "base/time.hpp"
#include "pipeline/batch/joined_coordinates.hpp"

namespace framepipe {
namespace {

bool is_spaced(const Axis& axis) { return axis.step || !axis.coordinates.empty(); }

/// Points of a stretch's result whose coordinates are all off by the same amount.
struct Span {
  const StretchPlan* plan;
  Range points;
  double shift;
  Index at;  ///< The place of the first in the output.
};

class OutputClock {
 public:
  OutputClock(const Series& series, const Part& first, const StretchPlan& leading)
      : series_(series), start_time_(first.start_time), frame_origin_(frame_origin(leading)) {}

  double frame_origin() const { return frame_origin_; }

  /// One span for the share, or one for each piece if the pieces' clocks drift away from its first.
  void add_spans(const Share& share, std::vector<Span>& spans) const {
    const StretchPlan& plan = *share.plan;
    const double first = shift_of(plan, share.pieces.begin);
    bool drifts = false;
    for (Index place = share.pieces.begin; place < share.pieces.end; ++place) {
      const double tolerance = series_.part(plan.stretch().piece(place).part).tolerance();
      drifts = drifts || (tolerance > 0 && std::abs(shift_of(plan, place) - first) > tolerance);
    }
    if (!drifts) return spans.push_back({&plan, share.points, first, share.at});
    for (Index place = share.pieces.begin; place < share.pieces.end; ++place) {
      const Range points = intersect(plan.points_of({place, place + 1}), share.points);
      if (!points.empty())
        spans.push_back({&plan, points, shift_of(plan, place), share.at + points.begin - share.points.begin});
    }
  }

 private:
  /// The coordinate along the input's samples from which the result's frames count.
  static double frame_origin(const StretchPlan& plan) {
    if (plan.role() != Role::frame) return 0;
    const Axis& input = plan.line().signal.axes.sample;
    const double place = plan.map()->result().axis.coordinate(0);
    const double first_sample = !input.step && plan.has_clock()
                                    ? plan.moment_at(place).counted_from(plan.line().signal.start_time)
                                    : input.start + place * input.step.value_or(1);
    return first_sample - plan.chain().signal().axes.frame.coordinate(0);
  }

  /// From where the stretch's even axis puts a piece to where it truly is on the output's clock.
  double shift_of(const StretchPlan& plan, Index place) const {
    const Piece& own = plan.stretch().piece(place);
    const Axis& joined = plan.line().signal.axes.sample;
    const double origins = frame_origin(plan) - frame_origin_;
    if (!series_.timed && !series_.has_grid()) return origins;
    const double assumed = is_spaced(joined) ? joined.coordinate(own.samples.begin) : joined.start;
    return series_.start_of(own).counted_from(start_time_) - assumed + origins;
  }

  const Series& series_;
  std::optional<std::int64_t> start_time_;
  double frame_origin_;
};

/// Only `sample` can have breaks, so frames across one get coordinates of their own.
Axis joined_axis(const std::vector<Span>& spans, Role role) {
  const auto axis_of = [&](const Span& span) -> const Axis& { return span.plan->chain().signal().axes[role]; };
  Axis axis = axis_of(spans.front());
  axis.size = 0;
  // A stretch's only frame has no time of its own, until it is set beside others.
  const Axis& input = spans.front().plan->line().signal.axes.sample;
  const bool gains_time = role == Role::frame && input.step && (spans.size() > 1 || spans.front().shift != 0);
  if (gains_time) axis.unit = input.unit;
  const bool spaced = gains_time || is_spaced(axis_of(spans.front()));
  const bool listed = spaced && (!axis.step || (role == Role::frame && spans.size() > 1));
  if (listed) axis.step.reset();
  std::vector<AxisRun> runs;
  for (const Span& span : spans) {
    const auto coordinate = [&](Index point) { return axis_of(span).coordinate(point) + span.shift; };
    if (axis.size == 0) axis.start = coordinate(spaced ? span.points.begin : 0);
    if (axis.size > 0 && axis.step) axis.breaks.push_back({axis.size, coordinate(span.points.begin)});
    if (listed) runs.push_back({axis_of(span), span.points, span.shift});
    axis.size += span.points.size();
  }
  axis.coordinates = joined_coordinates(std::move(runs));
  return axis;
}

/// An even axis through the holes, which breaks only where the clock has drifted by more than `tolerance`.
Axis filled_axis(const std::vector<Span>& spans, Index points, double tolerance) {
  const auto coordinate_of = [](const Span& span) {
    return span.plan->result().axes.sample.coordinate(span.points.begin) + span.shift;
  };
  Axis axis = spans.front().plan->result().axes.sample;
  axis.size = points;
  axis.coordinates.clear();
  axis.start = coordinate_of(spans.front()) - static_cast<double>(spans.front().at) * axis.step.value_or(1);
  for (const Span& span : spans) {
    const double coordinate = coordinate_of(span);
    if (span.at > 0 && std::abs(coordinate - axis.coordinate(span.at)) > tolerance)
      axis.breaks.push_back({span.at, coordinate});
  }
  return axis;
}

/// After `split` the sample axis may be frequency or lag, so it is `start_time` that moves to the first frame.
void start_at_first_frame(Signal& signal) {
  Axis& frames = signal.axes.frame;
  if (!signal.start_time || frames.unit != "s") return;
  const std::optional<std::int64_t> first = add_seconds(*signal.start_time, frames.start);
  if (!first) return;
  signal.start_time = first;
  frames.coordinates.apply([&](double coordinate) { return coordinate - frames.start; });
  frames.start = 0;
}

}  // namespace

Signal output_signal(const SeriesPlan& plan, Index output) {
  const std::vector<Share>& shares = plan.shares(output);
  const StretchPlan& leading =
      *std::ranges::find_if(shares, [](const Share& share) { return !share.points.empty(); })->plan;
  if (leading.map() == nullptr) return leading.chain().signal();
  Signal signal = leading.result();

  const Part& first = plan.series().part(plan.parts_of(output).begin);
  const OutputClock clock(plan.series(), first, leading);
  std::vector<Span> spans;
  for (const Share& share : shares) {
    if (!share.points.empty()) clock.add_spans(share, spans);
  }
  const Role role = leading.role();
  const double drift = std::max(first.tolerance(), first.axis().step.value_or(0) / 2);
  Axis axis = leading.whole() ? filled_axis(spans, plan.points(output), drift) : joined_axis(spans, role);
  signal.resize(role, axis.size);
  signal.axes[role] = std::move(axis);
  signal.start_time = first.start_time;
  // Whoever reads the output must tell the same breaks for gaps, although its step may be another.
  if (!signal.axes.sample.breaks.empty()) signal.clock_tolerance = first.tolerance();
  // Lags do not tell from which sample the frames count.
  if (role == Role::frame && plan.by_clock() && signal.lagged && signal.start_time) {
    signal.start_time = add_seconds(*signal.start_time, clock.frame_origin());
  }
  if (role == Role::frame && (plan.outputs() > 1 || plan.by_clock() || plan.series().has_past())) {
    start_at_first_frame(signal);
    // A stretch of one frame has no such dimension, but its output must look like the others.
    const bool flat = std::ranges::count(signal.dimensions, Role::frame, &Dimension::role) == 0;
    if (flat && (plan.by_clock() || plan.series().has_grid()))
      signal.dimensions.insert(signal.dimensions.begin(), {Role::frame, 1});
  }
  return signal;
}

}  // namespace framepipe
