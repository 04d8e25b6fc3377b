#include "io/claims/series.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"

namespace framepipe::claims {
namespace {

/// Longer lists are judged from probes, and read closely only where those jump. A gap shifts all later stamps.
constexpr Index most_probes = Index{1} << 17;
constexpr Index first_points_read = 1024;
constexpr Index most_points_read = Index{1} << 24;

/// A jump lasts if most of this many stamps follow it.
constexpr std::size_t stamps_ahead = 9;
/// More lone stamps in a row are no gaps, but another rate.
constexpr int most_lone_stamps = 4;
/// Fewer integers lie within one of a line by chance.
constexpr Index least_coarse_stamps = 64;
constexpr double position_tolerance = 1e-3;
constexpr double clock_drift = 0.002;

struct Point {
  Index index = 0;
  double value = 0;

  double offset(double step) const { return value - step * static_cast<double>(index); }
};
using Points = std::vector<Point>;

double slope(const Point& a, const Point& b) { return (b.value - a.value) / static_cast<double>(b.index - a.index); }

double quantile(std::vector<double> values, double share) {
  const auto place = values.begin() + static_cast<Index>(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

double usual_slope(const Points& points) {
  std::vector<double> slopes;
  for (std::size_t k = 1; k < points.size(); ++k) slopes.push_back(slope(points[k - 1], points[k]));
  return quantile(std::move(slopes), 0.5);
}

/// The ranges are read whole, and the rest at the stride. They must begin in rising order.
Points read_points(const Series& series, Index size, Index stride, const std::vector<Range>& ranges) {
  Points points;
  Index next = 0;
  const auto read_to = [&](Index end, Index step) {
    if (end <= next) return;
    check_interrupt();
    const std::vector<double> values = series.read(next, ceil_div(end - next, step), step);
    for (Index i = 0; i < std::ssize(values); ++i) points.push_back({next + i * step, values.begin()[i]});
    next = end;
  };
  for (const Range& range : ranges) {
    read_to(std::min(range.begin, size), stride);
    read_to(std::min(range.end, size), 1);
  }
  read_to(size - 1, stride);
  read_to(size, 1);
  return points;
}

Index drop_invalid(Points& points) {
  return static_cast<Index>(std::erase_if(points, [](const Point& point) { return !std::isfinite(point.value); }));
}

/// Stamps that were never written are runs of 0, where 0 cannot be the time.
Index drop_unwritten(Points& points, const Series& series) {
  constexpr double surely_a_date = 1e8;
  const double zero = -static_cast<double>(series.base);
  bool begun = !points.empty() && points.back().value - zero > surely_a_date;
  for (auto run = points.begin(); run != points.end();) {
    const auto end = std::find_if(run, points.end(), [&](const Point& point) { return point.value != zero; });
    if (begun && end - run > 1) std::for_each(run, end, [](Point& point) { point.value = NAN; });
    if (end == points.end()) break;
    begun = begun || end->value > zero;
    run = end + 1;
  }
  return drop_invalid(points);
}

/// Drops single stamps that are far out of order. At an end, where order tells less, also one that is absurdly far.
Index drop_wild(Points& points) {
  if (points.size() < 4) return 0;
  const double step = usual_slope(points);
  if (step == 0) return 0;
  const auto steps = [&](const Point& a, const Point& b) { return (b.value - a.value) / step; };
  const double absurd = 100 * std::abs(steps(points[1], points.end()[-2]));
  const auto apart = [&](const Point& a, const Point& b) { return steps(a, b) < -1 || steps(a, b) > absurd; };
  const auto out_of_order = [&](const Point& before, const Point& point, const Point& after) {
    return steps(before, after) > 0 && std::min(steps(before, point), steps(point, after)) < -4;
  };
  Points kept;
  if (!apart(points[0], points[1]) || !apart(points[0], points[2])) kept.push_back(points[0]);
  for (std::size_t k = 1; k + 1 < points.size(); ++k) {
    if (kept.empty() || !out_of_order(kept.back(), points[k], points[k + 1])) kept.push_back(points[k]);
  }
  if (!apart(kept.back(), points.back())) kept.push_back(points.back());
  const Index dropped = std::ssize(points) - std::ssize(kept);
  points = std::move(kept);
  return dropped;
}

double rounding_of(const Points& points, const Series& series) {
  return series.rounding * (std::abs(points.front().value) + std::abs(points.back().value - points.front().value));
}

/// The line through the first and last point, and how far the farthest is from it.
std::pair<Axis, double> through_ends(const Points& points) {
  const double step = slope(points.front(), points.back());
  const double start = points.front().offset(step);
  double farthest = step == 0 || !std::isfinite(step) ? INFINITY : 0;
  for (const Point& point : points) farthest = std::max(farthest, std::abs(point.offset(step) - start));
  return {{.start = start, .step = step}, farthest};
}

/// Finds the stretches of even stamps, and the step that they share.
class ClockFitter {
 public:
  ClockFitter(Points points, const Series& series, const Expectation& expected)
      : points_(std::move(points)),
        expected_(expected),
        in_blocks_(series.points_each > 1),
        in_ticks_(series.rounding == 0) {
    dropped_ = drop_invalid(points_);
    dropped_ += drop_unwritten(points_, series);
    if (points_.size() < 2) return;
    rounding_ = rounding_of(points_, series);
    // Most clocks are even, which spares them the medians.
    if (const auto [line, farthest] = through_ends(points_); farthest <= std::abs(*line.step) / 4) return;
    dropped_ += drop_wild(points_);
    rounding_ = rounding_of(points_, series) + (expected.step ? resolution() : 0);
  }

  std::optional<Fit> fit() const {
    if (points_.size() < 2) return std::nullopt;
    const auto [line, farthest] = through_ends(points_);
    const Fit straight{line, tolerance(*line.step), dropped_};
    if (farthest <= (straight.tolerance + rounding_) / 2 && !few_blocks()) return straight;
    std::optional<Fit> found = expected_.step ? follow(*expected_.step, true) : std::nullopt;
    if (found && std::abs(*found->axis.step / *expected_.step - 1) > 0.05) found.reset();
    if (!found) found = follow(mean_step(), false);
    // Whole milliseconds at 800 Hz are as even as they can be.
    const bool only_coarse = in_ticks_ && farthest < 1 && std::ssize(points_) >= least_coarse_stamps;
    if (!found && only_coarse) return Fit{line, std::max(straight.tolerance, 1.0), dropped_};
    return farthest <= straight.tolerance && (!found || found->axis.breaks.empty()) ? straight : found;
  }

 private:
  double tolerance(double step) const {
    return expected_.tolerance.value_or(expected_.steps * std::abs(step)) + rounding_;
  }

  /// So few cannot tell another rate from lost blocks.
  bool few_blocks() const { return in_blocks_ && points_.size() < 4; }

  /// Of a clock that ticks more slowly than the samples come; else 0.
  double resolution() const {
    std::vector<double> ticks;
    for (std::size_t k = 1; k < points_.size(); ++k) {
      if (points_[k].index != points_[k - 1].index + 1) break;
      if (points_[k].value != points_[k - 1].value) ticks.push_back(std::abs(points_[k].value - points_[k - 1].value));
    }
    const double tick = ticks.size() < 2 ? 0 : quantile(ticks, 0.5);
    const auto repeated = std::ranges::adjacent_find(points_, {}, &Point::value);
    return repeated != points_.end() && tick > 1.1 * std::abs(*expected_.step) ? tick : 0;
  }

  /// Over the intervals that hold no gap.
  double mean_step() const {
    const double usual = usual_slope(points_);
    const double allowed = std::max(0.75 * std::abs(usual) + rounding_, tolerance(usual));
    Point sum;
    for (std::size_t k = 1; k < points_.size(); ++k) {
      const Point interval{points_[k].index - points_[k - 1].index, points_[k].value - points_[k - 1].value};
      if (std::abs(interval.offset(usual)) <= allowed) sum = {sum.index + interval.index, sum.value + interval.value};
    }
    return sum.index == 0 ? usual : slope({}, sum);
  }

  double level_ahead(std::size_t first, double step) const {
    std::vector<double> offsets;
    for (std::size_t k = first; k < std::min(first + stamps_ahead, points_.size()); ++k) {
      offsets.push_back(points_[k].offset(step));
    }
    return quantile(std::move(offsets), 0.5);
  }

  /// Cuts the stamps where they jump. Those that leave their level and come back are left out. Empty if they wander.
  std::vector<Points> cut(double step) const {
    const double allowed = tolerance(step);
    std::vector<Points> runs(1);
    double level = level_ahead(0, step);
    int lone = 0;
    for (std::size_t k = 0; k < points_.size(); ++k) {
      const double offset = points_[k].offset(step);
      if (std::abs(offset - level) > allowed) {
        const double ahead = level_ahead(k, step);
        const bool at_end = k == 0 || k + 1 == points_.size();
        if (at_end ? std::abs(offset - level) < 1.8 * allowed && !few_blocks() : std::abs(ahead - level) <= allowed) {
          continue;
        }
        if (const Points& run = runs.back(); !run.empty()) {
          const bool sharp =
              std::abs(offset - run.back().offset(step)) > allowed || std::abs(ahead - level) > 1.5 * allowed;
          lone = run.size() == 1 ? lone + 1 : 0;
          if (!sharp || lone > most_lone_stamps) return {};
          runs.emplace_back();
        }
        level = std::abs(ahead - offset) <= allowed ? ahead : offset;
      }
      runs.back().push_back(points_[k]);
      level += (offset - level) / 8;
    }
    return runs.back().empty() ? std::vector<Points>() : runs;
  }

  /// The least-squares slope within the runs. Nothing if each is one stamp.
  static std::optional<double> shared_step(const std::vector<Points>& runs, double guess) {
    double covariance = 0;
    double variance = 0;
    for (const Points& run : runs) {
      double centre = 0;
      for (const Point& point : run) centre += static_cast<double>(point.index) / static_cast<double>(run.size());
      for (const Point& point : run) {
        const double place = static_cast<double>(point.index) - centre;
        covariance += place * (point.offset(guess) - run.front().offset(guess));
        variance += run.size() > 1 ? place * place : 0;
      }
    }
    return variance > 0 ? std::optional(guess + covariance / variance) : std::nullopt;
  }

  std::optional<Fit> follow(double guess, bool stated) const {
    if (!std::isnormal(guess)) return std::nullopt;
    const std::vector<Points> runs = cut(guess);
    const Index count = std::ssize(points_);
    const Index most_breaks = stated ? std::max<Index>(3, count / 4) : std::max<Index>(1, count / 8);
    const std::optional<double> measured = shared_step(runs, guess);
    if (runs.empty() || std::ssize(runs) - 1 > most_breaks || (!measured && !few_blocks())) return std::nullopt;
    const double step = measured.value_or(guess);
    Fit fit{{.step = step}, tolerance(step)};
    Index strays = count;
    for (const Points& run : runs) {
      const double first = run.front().offset(step);
      double mean = 0;
      for (const Point& point : run) mean += (point.offset(step) - first) / static_cast<double>(run.size());
      for (const Point& point : run) {
        const double error = std::abs(point.offset(step) - first - mean);
        if (error > 2 * fit.tolerance) return std::nullopt;
        strays -= error <= fit.tolerance;
      }
      // A stretch begins at its first stamp, unless that one jitters.
      const double shift = std::abs(mean) > fit.tolerance / 10 + rounding_ ? mean : 0;
      if (&run == runs.data()) {
        fit.axis.start = first + shift;
      } else {
        fit.axis.breaks.push_back({run.front().index, run.front().value + shift});
      }
    }
    fit.bad_stamps = dropped_ + strays;
    return strays <= std::max<Index>(stated ? 1 : 0, count / 10) ? std::optional(fit) : std::nullopt;
  }

  Points points_;
  Expectation expected_;
  bool in_blocks_;
  bool in_ticks_;
  double rounding_ = 0;
  Index dropped_ = 0;
};

/// Lists each point. Those without a value get one from their neighbours.
std::optional<Fit> listed(const Series& series, Index size, bool may_interpolate) {
  const bool too_long = size > most_points_read;
  Points points = read_points(series, too_long ? 1 : size, 1, {});
  Fit fit{.bad_stamps = drop_invalid(points)};
  if (points.empty() || (fit.bad_stamps > 0 && (!may_interpolate || points.size() < 2))) return std::nullopt;
  fit.axis.start = points.front().value;
  if (points.size() < 2) return fit;
  std::size_t k = 1;
  for (Index i = 0; i < size; ++i) {
    if (points[k].index < i && k + 1 < points.size()) ++k;
    const Point& from = points[k].index == i ? points[k] : points[k - 1];
    fit.axis.coordinates.push_back(from.value + static_cast<double>(i - from.index) * slope(points[k - 1], points[k]));
  }
  fit.axis.start = fit.axis.coordinates.front();
  return fit;
}

}  // namespace

Series Series::in(const std::string& text) const {
  Series result = *this;
  const std::optional<Unit> known = parse_stored_unit(text);
  const bool converted = known && is_axis_unit(known->base);
  result.unit.base = converted ? known->base : printable(text);
  if (!converted) return result;
  result.unit.times *= known->times;
  result.unit.per *= known->per;
  result.offset = known->to_base(offset);
  return result;
}

Series Series::since(Instant instant) const {
  Series result = *this;
  result.epoch = instant;
  return result;
}

Series Series::times(double factor) const {
  Series result = *this;
  result.unit.times *= factor;
  result.offset *= factor;
  return result;
}

Series series_of(std::vector<double> values, std::string origin) {
  const auto list = std::make_shared<const std::vector<double>>(std::move(values));
  const auto read = [list](Index first, Index count, Index stride) {
    std::vector<double> part;
    for (Index i = 0; i < count; ++i) part.push_back(list->begin()[first + i * stride]);
    return part;
  };
  return {.origin = std::move(origin), .size = std::ssize(*list), .read = read, .rounding = 0x1p-51};
}

std::optional<Fit> fit_clock(const Series& stamps, Index size, const Expectation& expected) {
  const Index stride = ceil_div(size, most_probes);
  const auto fit_reading = [&](const std::vector<Range>& ranges) {
    return ClockFitter(read_points(stamps, size, stride, ranges), stamps, expected).fit();
  };
  std::vector<Range> close{{0, first_points_read}};
  std::optional<Fit> fit = fit_reading(close);
  if (fit && stride > 1 && !fit->axis.breaks.empty()) {
    for (const Break& jump : fit->axis.breaks) close.push_back({jump.point - 2 * stride, jump.point + stride});
    fit = 3 * stride * std::ssize(close) <= most_points_read ? fit_reading(close) : std::nullopt;
  }
  if (!fit && stride > 1 && size <= most_points_read) fit = fit_reading({{0, size}});
  return fit ? fit : listed(stamps, size, true);
}

std::optional<Fit> fit_positions(const Series& positions, Index size) {
  Points points = read_points(positions, size, ceil_div(size, most_probes), {});
  const Index invalid = drop_invalid(points);
  if (points.size() > (invalid > 0 ? 2U : 1U)) {
    const auto [line, farthest] = through_ends(points);
    const double allowed = position_tolerance * std::abs(*line.step) + rounding_of(points, positions);
    if (farthest <= allowed) return Fit{line, allowed};
  }
  return listed(positions, size, false);
}

bool is_same_step(double a, double b) { return std::abs(a - b) <= clock_drift * std::max(std::abs(a), std::abs(b)); }

void move_start(Axis& axis, double start) {
  axis.coordinates.apply([&](double coordinate) { return coordinate + (start - axis.start); });
  for (Break& next : axis.breaks) next.coordinate += start - axis.start;
  axis.start = start;
}

std::vector<Break> pauses_in(const std::vector<double>& times, double tolerance) {
  std::vector<double> intervals;
  for (std::size_t i = 1; i < times.size(); ++i) intervals.push_back(std::abs(times[i] - times[i - 1]));
  const double usual = intervals.empty() ? 0 : quantile(intervals, 0.9);
  std::vector<Break> pauses;
  for (std::size_t i = 0; usual > 0 && i < intervals.size(); ++i) {
    // Times that spread out steadily, as on a logarithmic scale, do not pause.
    const bool sudden = i == 0 || intervals[i] > 2 * intervals[i - 1] ||
                        (!pauses.empty() && pauses.back().point == static_cast<Index>(i));
    if (sudden && intervals[i] > std::max(10 * usual, usual + tolerance))
      pauses.push_back({static_cast<Index>(i + 1), times[i + 1]});
  }
  return pauses;
}

}  // namespace framepipe::claims
