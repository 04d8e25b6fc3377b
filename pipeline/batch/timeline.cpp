#include "pipeline/batch/timeline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>

#include "base/time.hpp"
#include "pipeline/batch/continuity.hpp"
#include "pipeline/batch/paths.hpp"

namespace framepipe {
namespace {

/// How many series back a file looks for the one that it continues, past those that stray files have begun.
constexpr std::size_t most_open_series = 16;

/// Gives undated files their time where they exactly fill the gap between the dated ones around them, by name.
void date_by_neighbours(std::vector<Part>& parts) {
  const auto dated = [](const Part& part) { return part.start_time.has_value(); };
  for (auto before = std::ranges::find_if(parts, dated); before != parts.end();) {
    const auto after = std::find_if(before + 1, parts.end(), dated);
    if (after == parts.end()) return;
    double gap = after->moment(0) - before->end();
    const std::optional<double> step = before->axis().step;
    for (auto part = before + 1; part != after; ++part)
      gap -= static_cast<double>(part->axis().size) * step.value_or(0);
    for (auto part = before + 1; step && std::abs(gap) <= before->tolerance() && part != after; ++part) {
      Axis& axis = part->times;
      if (!axis.step && axis.coordinates.empty()) axis = {axis.size, axis.start, step, before->axis().unit};
      const Moment expected = part[-1].end();
      part->start_time = add_seconds(expected.start_time.value_or(0), expected.coordinate - axis.start);
    }
    before = after;
  }
}

/// Whether undated files say where they belong by the coordinates of their first samples. One file does not decide.
bool have_own_starts(const std::vector<Part>& parts) {
  std::map<double, std::size_t> uses;
  return std::ranges::none_of(parts,
                              [&](const Part& part) { return ++uses[part.axis().coordinate(0)] > parts.size() / 2; });
}

void sort_by_time(std::vector<Part>& parts) {
  std::vector<std::tuple<double, bool, std::size_t>> keys;
  keys.reserve(parts.size());
  for (const Part& part : parts) keys.emplace_back(part.moment(0) - parts[0].moment(0), part.odd_name, keys.size());
  std::ranges::sort(keys);
  std::vector<Part> sorted;
  sorted.reserve(parts.size());
  for (const auto& key : keys) sorted.push_back(std::move(parts[std::get<2>(key)]));
  parts = std::move(sorted);
}

/// The usual time per sample, as the starts of the files tell it, leaving out the gaps.
std::optional<double> usual_interval(const std::vector<Part>& parts) {
  std::vector<double> intervals;
  for (std::size_t i = 1; i < parts.size(); ++i) {
    intervals.push_back((parts[i].moment(0) - parts[i - 1].moment(0)) / static_cast<double>(parts[i - 1].axis().size));
  }
  std::erase(intervals, 0.0);
  if (intervals.empty()) return std::nullopt;
  std::ranges::sort(intervals);
  const double median = intervals[(intervals.size() - 1) / 2];
  std::erase_if(intervals, [&](double interval) { return std::abs(interval - median) > median / 2; });
  return std::accumulate(intervals.begin(), intervals.end(), 0.0) / static_cast<double>(intervals.size());
}

/// A file of one sample has no spacing of its own. It takes that of the longer file before it, or of the first one.
void space_single_samples(std::vector<Part>& parts, bool timed) {
  const auto is_single = [](const Part& part) { return part.axis().size == 1 && !part.axis().step; };
  const auto longer = std::ranges::find_if_not(parts, is_single);
  const Axis usual{.step = longer == parts.end() && timed ? usual_interval(parts) : std::nullopt,
                   .unit = parts[0].start_time ? "s" : parts[0].axis().unit};
  const Axis* model = longer != parts.end() ? &longer->axis() : &usual;
  for (Part& part : parts) {
    if (!is_single(part)) {
      model = &part.axis();
    } else if (model->step || !model->coordinates.empty()) {
      const double start = part.axis().coordinate(0);
      part.times = {1, start, model->step, model->unit, std::vector(model->step ? 0 : 1, start)};
    }
  }
}

class TimelineBuilder {
 public:
  TimelineBuilder(const std::vector<Part>& parts, bool one_start_time, bool fills_gaps)
      : one_start_time_(one_start_time), fills_gaps_(fills_gaps) {
    for (const Part& part : parts) stems_.insert(part.name);
  }

  /// Adds files that are all dated, or all undated. They continue no series of an earlier call.
  void add(std::vector<Part> parts, bool dated) {
    if (parts.empty()) return;
    const bool timed = dated || have_own_starts(parts);
    if (timed) sort_by_time(parts);
    space_single_samples(parts, timed);
    usual_interval_ = dated ? usual_interval(parts) : std::nullopt;
    first_open_ = timeline_.series.size();
    for (Part& part : parts) place(std::move(part), timed);
  }

  Timeline finish() {
    Index place = 0;
    for (const Series& series : timeline_.series) {
      for (const Part& part : series.parts) timeline_.roster.emplace(part.name, place++);
    }
    return std::move(timeline_);
  }

 private:
  void place(Part part, bool timed) {
    std::vector<Series>& all = timeline_.series;
    std::size_t joined = std::max(first_open_, all.size() - std::min(all.size(), most_open_series));
    while (joined < all.size() && !continues(joined, part)) ++joined;
    if (joined == all.size() && !all.empty()) {
      Gap gap = gap_before(part);
      if (fills_gaps_ && gap.seconds) {
        part.gap_before = std::move(gap);
        joined = latest_;
      } else {
        timeline_.gaps.push_back(std::move(gap));
      }
    }
    if (joined == all.size()) begin_series(timed);
    // The one start time is that of the recording, and says nothing of what follows a break.
    if (one_start_time_ && !timed && joined > 0) part.start_time.reset();
    const bool leads = joined == latest_ || latest_ < first_open_ ||
                       (timed ? part.end() - furthest(latest_).end() > 0 : !part.odd_name);
    if (leads) latest_ = joined;
    if (!part.gap_before || part.end() - furthest(joined).end() > 0) furthest_[joined] = all[joined].size();
    all[joined].parts.push_back(std::move(part));
  }

  void begin_series(bool timed) {
    Series series{.timed = timed, .fills_gaps = fills_gaps_};
    if (timed && timeline_.series.size() > first_open_) {
      series.recording_start = timeline_.series[first_open_].parts.front().moment(0);
    }
    timeline_.series.push_back(std::move(series));
    furthest_.push_back(0);
  }

  const Part& furthest(std::size_t series) const { return timeline_.series[series].part(furthest_[series]); }

  bool continues(std::size_t series, const Part& next) const {
    const Series& candidate = timeline_.series[series];
    const bool by_clock = candidate.timed && (next.axis().step || !next.axis().coordinates.empty());
    // Without a clock, a file continues the one before it, or the last one that has a usual name.
    const bool follows = series == latest_ || (series + 1 == timeline_.series.size() && next.odd_name);
    return (by_clock || follows) && !gap_between(series, next);
  }

  Gap gap_before(const Part& next) const {
    const Series& series = timeline_.series[latest_];
    if (latest_ < first_open_) return other_break(series, next, next.path + " has no start time (input.start_time)");
    return gap_between(latest_, next).value_or(other_break(series, next, "the files do not fit together"));
  }

  std::optional<Gap> gap_between(std::size_t number, const Part& next) const {
    const Series& series = timeline_.series[number];
    const Part& last = furthest(number);
    if (const std::string reason = difference(series.parts.front(), next); !reason.empty()) {
      return other_break(series, next, reason);
    }
    if (series.timed && (last.axis().step || !last.axis().coordinates.empty())) {
      const std::optional<double> jump = jump_between(last, next);
      if (!jump) return std::nullopt;
      return gap_in_time(last, next, *jump, fmt::format("between {} and {}", last.path, next.path));
    }
    // Without a rate, a start shows only a gap that is plain beside the other files, even if it is given in seconds.
    const double expected = static_cast<double>(last.axis().size) * usual_interval_.value_or(0);
    const double late = next.moment(0) - last.moment(0) - expected;
    if (usual_interval_ && std::abs(late) > std::max({expected / 2, 1.0, next.tolerance()})) {
      return other_break(series, next, fmt::format("the start is {:g} s off the others' pace", late), "a gap");
    }
    if (next.follows_hole) return other_break(series, next, "a file cannot be read or joined", "a gap");
    for (const std::string& stem :
         {last.earlier ? last.earlier->next : "", next.earlier ? next.earlier->previous : ""}) {
      if (!stem.empty() && !stems_.contains(stem)) return other_break(series, next, stem + " is gone", "a gap");
    }
    return std::nullopt;
  }

  static Gap other_break(const Series& series, const Part& next, const std::string& reason,
                         const char* kind = "a break") {
    const std::string& last = series.parts.back().path;
    return {last, next.path, {}, fmt::format("{} between {} and {}, where {}", kind, last, next.path, reason)};
  }

  bool one_start_time_;
  bool fills_gaps_;
  std::vector<Index> furthest_;  ///< Of each series: its last part that no earlier one covers.
  std::set<std::string> stems_;
  Timeline timeline_;
  std::optional<double> usual_interval_;
  std::size_t first_open_ = 0;
  std::size_t latest_ = 0;  ///< The series that reaches furthest.
};

}  // namespace

Index Timeline::longest_stretch() const {
  Index longest = 0;
  for (const Series& each : series) longest = std::max(longest, longest_of(each.stretches()));
  return longest;
}

Timeline make_timeline(std::vector<Part> parts, bool one_start_time, bool fills_gaps) {
  TimelineBuilder builder(parts, one_start_time, fills_gaps);
  if (!one_start_time) date_by_neighbours(parts);
  const auto is_dated = [&](const Part& part) { return part.start_time && !one_start_time; };
  bool passed_over = false;
  for (Part& part : parts) {
    if (is_dated(part)) {
      passed_over = passed_over || part.follows_hole || !part.odd_name;
    } else {
      part.follows_hole = std::exchange(passed_over, false) || part.follows_hole;
    }
  }
  const auto rest = std::stable_partition(parts.begin(), parts.end(), is_dated);
  std::vector<Part> undated(std::make_move_iterator(rest), std::make_move_iterator(parts.end()));
  parts.erase(rest, parts.end());
  builder.add(std::move(parts), true);
  builder.add(std::move(undated), false);
  return builder.finish();
}

}  // namespace framepipe
