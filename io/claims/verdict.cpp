// Compares the claims on each axis and on the start time.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/time.hpp"
#include "io/claims/description.hpp"

namespace framepipe::claims {
namespace {

/// Counting from a farther epoch would leave the coordinates too few digits.
constexpr double near_epoch_seconds = 1e6;
constexpr double stamp_rounding_seconds = 1e-6;

/// The axis that a series gives, in its base unit.
struct Measurement {
  const Series* series = nullptr;
  Axis axis;
  std::optional<std::int64_t> start_time;
  double tolerance = 0;
  Index longest_stretch = 1;
  Index bad_stamps = 0;

  /// How far the stamps get from a stated step.
  double drift(double step) const { return std::abs(*axis.step - step) * static_cast<double>(longest_stretch - 1); }
};

std::optional<std::int64_t> narrowed(Instant instant) {
  return std::abs(instant) < 9.2e18L ? std::optional<std::int64_t>(std::llround(instant)) : std::nullopt;
}

/// The instant of a stored number. A float holds today's times to a quarter of a microsecond; finer digits are noise.
std::optional<std::int64_t> instant_of(const Series& series, double number) {
  const Instant tick = Instant{series.unit.times} * 1e9L / series.unit.per;
  const Instant passed = (static_cast<Instant>(series.base) + number) * tick + series.offset * 1e9L;
  return narrowed(*series.epoch + (series.rounding > 0 ? std::round(passed / 1e3L) * 1e3L : passed));
}

Measurement in_base_unit(const Series& series, const Fit& fit, Role role, Index size) {
  const Unit& unit = series.unit;
  Measurement found{&series, fit.axis, {}, std::abs(unit.to_base(fit.tolerance)), 1, fit.bad_stamps};
  Axis& axis = found.axis;
  axis.size = size;
  axis.unit = unit.base;
  axis.start = series.unscaled ? 0 : unit.to_base(static_cast<double>(series.base) + fit.axis.start) + series.offset;
  if (series.epoch && role == Role::sample) {
    if (series.keeps_epoch && std::abs(axis.start) < near_epoch_seconds) found.start_time = narrowed(*series.epoch);
    if (!found.start_time && (found.start_time = instant_of(series, fit.axis.start))) axis.start = 0;
  }
  const auto convert = [&](double number) { return axis.start + unit.to_base(number - fit.axis.start); };
  if (axis.step) axis.step = unit.to_base(*axis.step) / static_cast<double>(series.points_each);
  axis.coordinates.apply(convert);
  for (Break& next : axis.breaks) {
    next.coordinate = convert(next.coordinate);
    next.point *= series.points_each;
  }
  if (std::ssize(axis.coordinates) != size) axis.coordinates.clear();
  for (const Range& stretch : axis.stretches()) found.longest_stretch = std::max(found.longest_stretch, stretch.size());
  return found;
}

/// The place of the last digit that is not 0, as text such as "12:30:00" may be cut there.
double resolution_of(std::int64_t nanoseconds) {
  return nanoseconds % 1'000'000'000 == 0 ? 1 : nanoseconds % 1'000'000 == 0 ? 1e-3 : stamp_rounding_seconds;
}

double seconds_between(std::int64_t from, std::int64_t to) {
  return static_cast<double>((static_cast<Instant>(to) - static_cast<Instant>(from)) / 1e9L);
}

}  // namespace

/// Settles one axis.
class Description::Judge {
 public:
  Judge(Description& found, Role role)
      : found_(found), role_(role), said_(found.said_[role]), axis_(found.signal.axes[role]), size_(found.size(role)) {}

  void settle() {
    if (role_ == Role::sample) set_aside_unknown_units();
    if (role_ == Role::sample) add_span();
    for (const Series& series : said_.series) measure(series);
    const Measurement* clock = settle_step();
    settle_start(clock);
    if (role_ != Role::sample) return;
    if (!found_.segments_.empty()) settle_segments();
    settle_start_time(clock);
  }

 private:
  /// A claim on the step, by a number or by a series.
  struct Rival {
    const Fact* fact = nullptr;
    const Measurement* measurement = nullptr;

    std::optional<double> step() const { return fact != nullptr ? fact->value : measurement->axis.step; }
    std::string unit() const { return fact != nullptr ? fact->unit.value_or("") : measurement->axis.unit; }
  };

  std::string key(const char* what) const { return key_of(role_, what); }
  std::optional<double> expected_step() const { return said_.steps.empty() ? std::nullopt : said_.steps[0].value; }

  std::optional<double> tolerance(std::optional<double> step) const {
    const std::optional<ClockTolerance>& given = found_.config().tolerance;
    if (role_ != Role::sample) return std::nullopt;
    if (!given) return found_.signal.clock_tolerance;
    if (!given->unit.empty()) return given->value;
    return step ? std::optional(given->value * std::abs(*step)) : std::nullopt;
  }
  double allowed_error() const { return tolerance(axis_.step).value_or(std::abs(axis_.step.value_or(0)) / 2); }

  /// Filters would take such a step for seconds.
  void set_aside_unknown_units() {
    std::erase_if(said_.steps, [&](const Fact& step) {
      if (step.unit->empty() || is_axis_unit(*step.unit)) return false;
      found_.claims.set_aside({key("step"), *step.value, *step.unit, step.origin});
      found_.notes.push_back(fmt::format("{} is ignored, since '{}' is no known unit", step.origin, *step.unit));
      return true;
    });
  }

  void add_span() {
    if (!found_.end_time_ || found_.start_times_.empty() || size_ < 2) return;
    const TimeClaim& start = found_.start_times_.front();
    const double step =
        seconds_between(start.nanoseconds, found_.end_time_->nanoseconds) / static_cast<double>(size_ - 1);
    found_.set_step(role_, {step, found_.end_time_->origin + " - " + start.origin, {}, Standing::supporting});
  }

  void set_aside(const Series& series, const std::string& what) {
    found_.claims.set_aside({key("step"), what, "", series.origin});
  }

  /// A list of another length describes other points. It may be left over from before a decimation, and the rate too.
  void reject_length(const Series& series, Index points) {
    const std::string problem =
        fmt::format("{} has {} values for {} {}s", series.origin, series.size, points, name_of(role_));
    set_aside(series, fmt::format("{} coordinates", series.size));
    const Index factor = std::llround(static_cast<double>(series.size) / static_cast<double>(points));
    const bool thinned = factor > 1 && std::abs(series.size - factor * points) < factor;
    if (role_ == Role::sample && thinned && expected_step() && !series.unscaled) {
      const double step = (series.coordinate(series.size - 1) - series.coordinate(0)) /
                          static_cast<double>((series.size - 1) * series.points_each);
      if (is_same_step(step, *expected_step())) {
        return found_.claims.dispute(key("step"), problem + ", so the samples were either cut or decimated");
      }
    }
    found_.notes.push_back(problem + ", and is ignored");
  }

  /// Without gaps to show, such stamps leave the axis as unknown as none would.
  void adopt_gaps(const Series& unscaled, const Fit& fit) {
    set_aside(unscaled, "stamps without a unit");
    if (fit.axis.breaks.empty() || expected_step()) return;
    axis_ = in_base_unit(unscaled, fit, role_, size_).axis;
    found_.claims.dispute(key("step"), unscaled.origin + " shows gaps, but has no unit to give the rate");
  }

  void measure(const Series& series) {
    const Index stored = (series.points_each > 1 ? size_ : found_.layout().shape()[role_]) / series.points_each;
    // A recording that was stopped may have a few stamps more or less than samples.
    const Index slack = role_ == Role::sample && series.unit.base == "s" ? stored / 100 : 0;
    if (std::abs(series.size - stored) > slack) return reject_length(series, stored);
    const Index count = std::min(series.size, size_ / series.points_each);
    const bool is_clock = series.is_clock && (series.unit.base == "s" || series.unscaled);
    std::optional<Fit> fit = is_clock ? fit_stamps(series, count) : fit_positions(series, count);
    if (!fit) return set_aside(series, "no valid coordinates");
    if (series.unscaled) return adopt_gaps(series, *fit);
    // Only samples can be cut at a break. Other points keep their own coordinates.
    if (role_ != Role::sample && (!fit->axis.breaks.empty() || fit->bad_stamps > 0)) {
      if (std::optional<Fit> exact = fit_positions(series, count)) fit = std::move(exact);
      fit->axis.breaks.clear();
    }
    const Coordinates& listed = fit->axis.coordinates;
    if (expected_step() && !listed.empty() && std::ranges::count(listed, listed[0]) == std::ssize(listed)) {
      return set_aside(series, "all alike");
    }
    measurements_.push_back(in_base_unit(series, *fit, role_, size_));
  }

  std::optional<Fit> fit_stamps(const Series& stamps, Index count) const {
    const auto stored = [&](std::optional<double> seconds, Index points) {
      if (!seconds || stamps.unscaled) return std::optional<double>();
      return std::optional(stamps.unit.from_base(*seconds * static_cast<double>(points)));
    };
    Expectation expected{stored(expected_step(), stamps.points_each), stored(tolerance(expected_step()), 1)};
    if (const auto& given = found_.config().tolerance; given && role_ == Role::sample && !expected.tolerance) {
      const std::optional<double> step = found_.config().overrides.sample.step;
      if (given->unit.empty() || step) expected.steps = given->unit.empty() ? given->value : given->value / *step;
    }
    return fit_clock(stamps, count, expected);
  }

  static bool agree(const Rival& a, const Rival& b) {
    if (!a.step() || !b.step() || a.unit() != b.unit()) return false;
    const auto fits = [](const Measurement* stamps, double step) {
      return stamps != nullptr && stamps->drift(step) <= stamps->tolerance;
    };
    return is_same_step(*a.step(), *b.step()) || fits(a.measurement, *b.step()) || fits(b.measurement, *a.step());
  }

  /// Whether the stamps give the step where a stated one agrees: they do if that would drift away from them.
  bool leads(const Measurement& stamps) const {
    const std::optional<double> stated = expected_step();
    if (!stated || !stamps.axis.step) return true;
    const double drift = stamps.drift(*stated);
    return drift > stamps.tolerance ||
           (stamps.series->beats_nominal && drift > stamp_rounding_seconds && is_same_step(*stated, *stamps.axis.step));
  }

  Claim claim_of(const Rival& rival) const {
    if (const Fact* fact = rival.fact) return {key("step"), *fact->value, rival.unit(), fact->origin, fact->standing};
    const Series& series = *rival.measurement->series;
    Claim claim{key("step"), "uneven steps", rival.unit(), series.origin, series.standing};
    if (const auto step = rival.step()) claim.value = *step;
    return claim;
  }

  /// Gives the series that the axis follows, if any.
  const Measurement* settle_step() {
    std::vector<Rival> rivals;
    for (const Fact& step : said_.steps) rivals.push_back({&step});
    for (const Measurement& stamps : measurements_) {
      // One stamp tells nothing about the step.
      if (stamps.series->size == 1 || size_ == 1) continue;
      const bool first = &stamps == measurements_.data() && leads(stamps);
      rivals.insert(first ? rivals.begin() : rivals.end(), {nullptr, &stamps});
    }
    std::vector<Claim> claims;
    std::ranges::transform(rivals, std::back_inserter(claims), [&](const Rival& rival) { return claim_of(rival); });
    const std::size_t disputes = found_.claims.disputes().size();
    const auto winner =
        found_.claims.weigh(claims, [&](std::size_t a, std::size_t b) { return agree(rivals[a], rivals[b]); });

    const Measurement* clock = winner ? rivals[*winner].measurement : nullptr;
    for (const Measurement& stamps : measurements_) {
      const bool no_rival = stamps.series->size == 1 || size_ == 1;
      if (clock == nullptr && (no_rival || agree({nullptr, &stamps}, rivals[*winner]))) clock = &stamps;
    }
    if (clock != nullptr) axis_ = clock->axis;
    if (winner) {
      axis_.step = rivals[*winner].step();
      axis_.unit = rivals[*winner].unit();
    }
    if (clock != nullptr && role_ == Role::sample) remark_on(*clock, found_.claims.disputes().size() > disputes);
    return clock;
  }

  void remark_on(const Measurement& clock, bool disputed) {
    const std::string& origin = clock.series->origin;
    if (clock.bad_stamps > 0) {
      found_.notes.push_back(fmt::format("passing over {} bad time stamps in {}", clock.bad_stamps, origin));
    }
    if (!axis_.breaks.empty()) found_.claims.record({"gaps", static_cast<double>(axis_.breaks.size()), "", origin});
    if (!axis_.step && size_ > 1 && !disputed) {
      found_.notes.push_back(origin + " is not evenly spaced; stages that need a rate want input.sample_rate, or a " +
                             "wider input.tolerance");
    }
  }

  void settle_start(const Measurement* clock) {
    std::vector<Fact> starts = said_.starts;
    std::erase_if(starts, [&](const Fact& start) { return start.unit && axis_.step && start.unit != axis_.unit; });
    if (clock != nullptr && (!clock->start_time || clock->series->keeps_epoch)) {
      starts.insert(starts.begin(), {clock->axis.start, clock->series->origin});
    }
    std::vector<Claim> claims;
    claims.reserve(starts.size());
    for (const Fact& start : starts)
      claims.push_back({key("start"), *start.value, axis_.unit, start.origin, start.standing});
    const auto winner = found_.claims.weigh(claims, [&](std::size_t a, std::size_t b) {
      return std::abs(*starts[a].value - *starts[b].value) <= allowed_error();
    });
    if (winner) move_start(axis_, *starts[*winner].value);
  }

  void settle_segments() {
    if (!axis_.step) return;
    for (const Break& segment : found_.segments_) {
      if (!axis_.breaks.empty() && axis_.breaks.back().point == segment.point) axis_.breaks.pop_back();  // It is empty.
      const double error = std::abs(segment.coordinate - axis_.coordinate(segment.point));
      if (segment.point > 0 && error > allowed_error()) axis_.breaks.push_back(segment);
    }
  }

  void settle_start_time(const Measurement* clock) {
    std::vector<TimeClaim> times = found_.start_times_;
    if (clock != nullptr && clock->start_time) {
      times.insert(times.begin(), {*clock->start_time, clock->series->origin, Standing::stated});
      // An end time supports the stamps if they end there.
      if (const auto& end = found_.end_time_; end && axis_.step) {
        if (const auto start = add_seconds(end->nanoseconds, -axis_.coordinate(size_ - 1))) {
          times.push_back({*start, end->origin + " - the duration", Standing::fallback});
          if (std::abs(seconds_between(*start, *clock->start_time)) <= allowed_error())
            times.back().standing = end->standing;
        }
      }
    }
    for (const Series& series : said_.series) {
      if (clock != nullptr || !series.epoch || series.standing != Standing::stated) continue;
      // Stamps that give no axis may still give its start.
      if (const auto first = instant_of(series, series.read(0, 1, 1)[0]); first && *first != *series.epoch) {
        times.push_back({*first, series.origin, Standing::supporting});
      }
    }
    std::vector<Claim> claims;
    claims.reserve(times.size());
    for (const auto& [instant, origin, standing] : times)
      claims.push_back({"start_time", format_time(instant), "", origin, standing});
    const auto winner = found_.claims.weigh(claims, [&](std::size_t a, std::size_t b) {
      // The later in the list is the coarser: text, where the earlier may be a stamp.
      const double resolution = resolution_of(times[std::max(a, b)].nanoseconds);
      const double apart = std::abs(seconds_between(times[a].nanoseconds, times[b].nanoseconds));
      return apart <= allowed_error() || apart < resolution;
    });
    if (winner) found_.signal.start_time = times[*winner].nanoseconds;
  }

  Description& found_;
  Role role_;
  AxisClaims& said_;
  Axis& axis_;
  Index size_;
  std::vector<Measurement> measurements_;
};

void Description::settle() {
  weigh_orders(claims);
  if (axes.empty()) axes = layout().axes;
  for (const Role role : all_roles) Judge(*this, role).settle();
}

}  // namespace framepipe::claims
