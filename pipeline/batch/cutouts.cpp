#include "pipeline/batch/cutouts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "pipeline/stages/time_line.hpp"

namespace framepipe {
namespace {

constexpr std::size_t most_intervals = 2'000'000;

Range all_pieces(const StretchPlan& plan) { return {0, std::ssize(plan.stretch().pieces)}; }

/// Puts the shares one after the other, or where they lie within `extent` of the one array that all stretches form.
void place_shares(Cutout& cutout, std::optional<Range> extent) {
  for (Share& share : cutout.shares) {
    share.at = cutout.points;
    if (share.points.empty()) continue;
    if (const std::optional<Range> whole = share.plan->whole()) {
      const Index place = share.points.begin - whole->begin;
      extent = extent.value_or(Range{place, place});
      share.at = std::max(share.at, place - extent->begin);
    }
    cutout.points = share.at + share.points.size();
  }
  if (extent && cutout.points > 0) cutout.points = std::max(cutout.points, extent->size());
}

/// Names it after its first input and its first point.
void name(Cutout& cutout, const Series& series) {
  cutout.name.stem = stem_of(series.part(cutout.parts.begin).path);
  const auto share = std::ranges::find_if(cutout.shares, [](const Share& each) { return !each.points.empty(); });
  if (share == cutout.shares.end() || !Clock::exists(series)) {
    cutout.name.time = instant_of(series.part(cutout.parts.begin).moment(0));
    return;
  }
  const TimeMap* map = share->plan->map();
  const double sample = map != nullptr ? map->result().axis.coordinate(share->points.begin - share->at) : 0;
  cutout.name.time = instant_of(share->plan->moment_at(sample));
}

/// Adds some points of a stretch, with the inputs that hold their instants.
void add_share(Cutout& cutout, const Series& series, const StretchPlan& plan, Range points) {
  const Axis& grid = plan.map()->result().axis;
  const Stretch& stretch = plan.stretch();
  const auto sample_of = [&](Index point) { return stretch.sample_near(grid.coordinate(point)); };
  const Range pieces = stretch.pieces_holding({sample_of(points.begin), sample_of(points.end - 1) + 1});
  const Range parts{stretch.piece(pieces.begin).part, stretch.piece(pieces.end - 1).part + 1};
  cutout.parts = cutout.shares.empty() ? parts : hull(cutout.parts, parts);
  cutout.shares.push_back({&plan, pieces, points});

  const Part& part = series.part(parts.begin);
  const Index end = points.end < plan.points_of(all_pieces(plan)).end ? sample_of(points.end) : stretch.samples().end;
  cutout.input_bytes += static_cast<double>(part.bytes) * static_cast<double>(end - sample_of(points.begin)) /
                        static_cast<double>(part.axis().size);
}

/// Where an interval begins among a stretch's samples. Stamps are rounded to nanoseconds, which must not count.
double start_of(Index interval, std::int64_t every, const StretchPlan& plan) {
  return plan.sample_at({interval * every, -instant_slack(plan.line().signal.axes.sample)});
}

/// The points of the one array that an interval holds, gaps included.
std::optional<Range> extent_of(const Cutout& cutout, std::int64_t every) {
  const Index interval = interval_of(cutout.name.time.value_or(0), every);
  const auto edge = [&](Index number, const StretchPlan& plan) -> std::optional<Index> {
    const std::optional<Range> whole = plan.whole();
    if (!whole) return std::nullopt;
    const Axis& grid = plan.map()->result().axis;
    const double point = std::ceil((start_of(number, every, plan) - 1e-6 - grid.start) / grid.step.value_or(1));
    return std::clamp(static_cast<Index>(point), whole->begin, whole->end) - whole->begin;
  };
  const std::optional<Index> begin = edge(interval, *cutout.shares.front().plan);
  const std::optional<Index> end = edge(interval + 1, *cutout.shares.back().plan);
  return begin && end ? std::optional(Range{*begin, *end}) : std::nullopt;
}

}  // namespace

std::vector<Range> Cutout::holes() const {
  std::vector<Range> found;
  Index next = 0;
  for (const Share& share : shares) {
    if (share.at > next) found.push_back({next, share.at});
    next = share.at + share.points.size();
  }
  if (points > next) found.push_back({next, points});
  return found;
}

std::vector<Cutout> cut_by_input(const Series& series, const std::deque<StretchPlan>& plans) {
  std::vector<Cutout> cutouts(series.parts.size());
  for (const StretchPlan& plan : plans) {
    for (Index place = 0; place < all_pieces(plan).end; ++place) {
      std::vector<Share>& own = cutouts[static_cast<std::size_t>(plan.stretch().piece(place).part)].shares;
      if (own.empty() || own.back().plan != &plan)
        own.push_back({&plan, {place, place}, {}, 0, static_cast<double>(plan.stretch().piece(place).samples.begin)});
      own.back().pieces.end = place + 1;
      own.back().points = plan.points_of(own.back().pieces);
    }
  }
  for (Index part = 0; part < series.size(); ++part) {
    Cutout& cutout = cutouts[static_cast<std::size_t>(part)];
    cutout.parts = {part, part + 1};
    cutout.input_bytes = static_cast<double>(series.part(part).bytes);
    place_shares(cutout, std::nullopt);
    name(cutout, series);
  }
  return cutouts;
}

Cutout all_in_one(const Series& series, const std::deque<StretchPlan>& plans) {
  Cutout cutout{.parts = {0, series.size()}};
  std::optional<Range> extent;
  // A window stands only for the files that it touches, so that others may come and go.
  const bool windowed = plans.front().chain().place().windowed && plans.front().map() != nullptr;
  for (const StretchPlan& plan : plans) {
    const Range points = plan.points_of(all_pieces(plan));
    if (!windowed) cutout.shares.push_back({&plan, all_pieces(plan), points});
    if (windowed && !points.empty()) add_share(cutout, series, plan, points);
    if (const std::optional<Range> whole = plan.whole()) extent = Range{0, whole->size()};
  }
  for (Index part = 0; !windowed && part < series.size(); ++part) {
    cutout.input_bytes += static_cast<double>(series.part(part).bytes);
  }
  place_shares(cutout, extent);
  name(cutout, series);
  return cutout;
}

std::vector<Cutout> cut_by_clock(const Series& series, const std::deque<StretchPlan>& plans, std::int64_t every) {
  std::vector<Cutout> cutouts;
  for (const StretchPlan& plan : plans) {
    const TimeGrid& grid = plan.map()->result();
    const auto first_point = [&](Index interval) { return grid.first_point_at(start_of(interval, every, plan)); };
    for (Range left = plan.points_of(all_pieces(plan)); !left.empty();) {
      Index interval = interval_of(instant_of(plan.moment_at(grid.axis.coordinate(left.begin))).value_or(0), every);
      while (first_point(interval + 1) <= left.begin) ++interval;
      if (cutouts.empty() || cutouts.back().name.time < interval * every) {
        cutouts.push_back({.name = {.time = interval * every}});
      } else if (cutouts.back().name.time > interval * every) {
        throw UsageError(
            fmt::format("the time stamps of {} jump back across the start of an interval; set "
                        "input.gaps: missing to keep the earlier samples",
                        series.part(plan.stretch().pieces.front().part).path));
      }
      if (cutouts.size() > most_intervals) {
        throw UsageError(fmt::format("output.every = {:g} s gives more than the limit of {} outputs; make it longer",
                                     static_cast<double>(every) / 1e9, most_intervals));
      }
      const Range points{left.begin, std::min(first_point(interval + 1), left.end)};
      add_share(cutouts.back(), series, plan, points);
      cutouts.back().shares.back().from = start_of(interval, every, plan);
      left.begin = points.end;
    }
  }
  for (Cutout& cutout : cutouts) place_shares(cutout, extent_of(cutout, every));
  return cutouts;
}

}  // namespace framepipe
