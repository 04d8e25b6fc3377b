// The steps of bridging, for both back ends. Lines are cut into segments, so that even one long line fills a chip:
// each segment is surveyed, the segments of a line are linked, and then only those with gaps are touched.
#pragma once

#include <cstdint>

#include "kernels/missing/points.hpp"
#include "kernels/runtime/map.hpp"

namespace framepipe::gaps {

struct Segment {
  int missing;
  int first;  ///< Its first and last values, from its start; -1 if it has none.
  int last;
  std::int16_t before;  ///< The nearest segments that have values, or -1. Only set in lines with gaps.
  std::int16_t after;
};

/// What any of the lines has.
struct Findings {
  unsigned long long gaps = 0;      ///< Both values and missing ones.
  unsigned long long empty = 0;     ///< No values.
  unsigned long long open_end = 0;  ///< Values, and a missing one at either end.
};

struct Segments {
  Segment* all;
  Index lines;
  Index per_line;
  Index length;  ///< Of each but the last.
  Index line_length;
  bool rows;

  struct Place {
    Index line;
    Index number;
    Range points;
  };
  FRAMEPIPE_HD Index size() const { return lines * per_line; }
  FRAMEPIPE_HD Segment* of_line(Index line) const { return all + line * per_line; }
  /// Items follow the order of memory.
  FRAMEPIPE_HD Place place(Index item) const {
    const Index number = rows ? item % per_line : item / lines;
    const Index end = (number + 1) * length;
    return {rows ? item / per_line : item % lines, number, {number * length, end < line_length ? end : line_length}};
  }
  FRAMEPIPE_HD bool is_empty(Index line) const { return of_line(line)->first < 0 && of_line(line)->after < 0; }
};

template <class T>
struct SurveySegments {
  Points<T> in;
  Segments segments;

  FRAMEPIPE_HD Index size() const { return segments.size(); }
  FRAMEPIPE_HD void operator()(Index item) const {
    const auto [line, number, points] = segments.place(item);
    T* values = in.lines.line(line);
    Segment found{static_cast<int>(in.lacking(values, points)), -1, -1, -1, -1};
    if (found.missing < points.size()) {
      found.first = 0;
      found.last = static_cast<int>(points.size()) - 1;
      while (in.lacks(values, points.begin + found.first)) ++found.first;
      while (in.lacks(values, points.begin + found.last)) --found.last;
    }
    segments.of_line(line)[number] = found;
  }
};

template <class T>
struct LinkSegments {
  Points<T> in;
  Segments segments;
  Findings* findings;

  FRAMEPIPE_HD Index size() const { return segments.lines; }
  FRAMEPIPE_HD void operator()(Index line) const {
    Segment* own = segments.of_line(line);
    Index missing = 0;
    for (Index s = 0; s < segments.per_line; ++s) missing += own[s].missing;
    if (missing == 0) return;
    if (missing == segments.line_length) return raise_flag(&findings->empty, 1);
    raise_flag(&findings->gaps, 1);
    T* values = in.lines.line(line);
    raise_flag(&findings->open_end, int{in.lacks(values, 0) || in.lacks(values, segments.line_length - 1)});
    for (Index s = 1; s < segments.per_line; ++s) {
      own[s].before = own[s - 1].first < 0 ? own[s - 1].before : static_cast<std::int16_t>(s - 1);
    }
    for (Index s = segments.per_line - 1; s-- > 0;) {
      own[s].after = own[s + 1].first < 0 ? own[s + 1].after : static_cast<std::int16_t>(s + 1);
    }
  }
};

/// The values at the near ends of segments.
template <class T>
struct SegmentEnds {
  Points<T> in;
  Segments segments;

  FRAMEPIPE_HD Knot last_of(Index line, Index number) const {
    return in.knot(in.lines.line(line), number * segments.length + segments.of_line(line)[number].last);
  }
  FRAMEPIPE_HD Knot first_of(Index line, Index number) const {
    return in.knot(in.lines.line(line), number * segments.length + segments.of_line(line)[number].first);
  }
};

template <class T>
struct ListExtents : SegmentEnds<T> {
  Knots* extents;

  FRAMEPIPE_HD Index size() const { return this->segments.lines; }
  FRAMEPIPE_HD void operator()(Index line) const {
    const Segment* own = this->segments.of_line(line);
    const Index end = this->segments.per_line - 1;
    extents[line] = this->segments.is_empty(line)
                        ? Knots{}
                        : Knots{this->first_of(line, own[0].first < 0 ? own[0].after : 0),
                                this->last_of(line, own[end].last < 0 ? own[end].before : end)};
  }
};

/// Works in place: it reads only values, and writes only where there were none.
template <class T>
struct FillGaps : SegmentEnds<T> {
  const Knots* beyond;   ///< Per line, or null.
  const float* offsets;  ///< Null, or what each part of each line has lost, and `beyond` has not.
  bool holds;
  double empty_value;

  FRAMEPIPE_HD Index size() const { return this->segments.size(); }
  FRAMEPIPE_HD void operator()(Index item) const {
    const Points<T>& lines = this->in;
    const auto [line, number, points] = this->segments.place(item);
    const Segment own = this->segments.of_line(line)[number];
    if (own.missing == 0) return;
    T* values = lines.lines.line(line);
    Knots outer = beyond == nullptr ? Knots{} : beyond[line];
    if (offsets != nullptr) {
      const double re = offsets[line * lines.parts];
      const double im = offsets[(line + 1) * lines.parts - 1];
      outer = {{outer.first.point, outer.first.re - re, outer.first.im - im},
               {outer.last.point, outer.last.re - re, outer.last.im - im}};
    }
    for (Index begin = points.begin; begin < points.end; ++begin) {
      if (!lines.lacks(values, begin)) continue;
      Index end = begin + 1;
      while (end < points.end && lines.lacks(values, end)) ++end;
      const Knot before = begin > points.begin ? lines.knot(values, begin - 1)
                          : own.before >= 0    ? this->last_of(line, own.before)
                                               : outer.first;
      const Knot after = end < points.end ? lines.knot(values, end)
                         : own.after >= 0 ? this->first_of(line, own.after)
                                          : outer.last;
      fill(values, {begin, end}, before.found() ? before : after, after.found() && !holds ? after : before);
      begin = end;
    }
  }

  FRAMEPIPE_HD void fill(T* values, Range gap, Knot from, Knot to) const {
    const Points<T>& lines = this->in;
    if (!from.found()) from = {0, empty_value, is_missing(empty_value) ? empty_value : 0};
    if (!to.found()) to = from;
    const double per_point = to.point == from.point ? 0 : 1 / static_cast<double>(to.point - from.point);
    for (Index p = gap.begin; p < gap.end; ++p) {
      const double part = static_cast<double>(lines.lines.first + p - from.point) * per_point;
      lines.set(values, p, from.re + (to.re - from.re) * part, from.im + (to.im - from.im) * part);
    }
  }
};

template <class T>
struct RestoreMarks {
  Points<T> in;
  Segments segments;
  Points<T> out;
  const Knots* beyond;
  Ratio ratio;
  const Index* delays;  ///< Null, or that of line 0.
  Index outer_delays;   ///< The strides of `delays`.
  Index inner_delays;

  FRAMEPIPE_HD Index size() const { return segments.size(); }
  FRAMEPIPE_HD void operator()(Index item) const {
    const auto [line, number, points] = segments.place(item);
    if (segments.of_line(line)[number].missing == 0) return;
    T* result = out.lines.line(line);
    if (segments.is_empty(line) && (beyond == nullptr || !(beyond[line].first.found() || beyond[line].last.found()))) {
      const Index share = ceil_div(out.lines.length, segments.per_line);
      return mark(result, {number * share, (number + 1) * share});
    }
    const Index inner = in.lines.inner;
    const Index delay = delays == nullptr ? 0 : delays[line / inner * outer_delays + line % inner * inner_delays];
    const auto first_output = [&](Index p) {
      return ceil_div((in.lines.first + p) * ratio.up, ratio.down) + delay - out.lines.first;
    };
    T* values = in.lines.line(line);
    for (Index begin = points.begin; begin < points.end; ++begin) {
      Index end = begin;
      while (end < points.end && in.lacks(values, end)) ++end;
      if (end > begin) mark(result, {first_output(begin), first_output(end)});
      begin = end;
    }
  }

  FRAMEPIPE_HD void mark(T* result, Range points) const {
    points = intersect(points, {0, out.lines.length});
    for (Index p = points.begin; p < points.end; ++p) out.set(result, p, missing_value<T>(), missing_value<T>());
  }
};

}  // namespace framepipe::gaps
