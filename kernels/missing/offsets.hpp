// A bridge on a large offset would be rounded at that offset's size. So where an operation ignores offsets, float32
// lines lose theirs before their gaps are filled.
#pragma once

#include "kernels/missing/items.hpp"

namespace framepipe::gaps {

struct Extremes {
  float least = INFINITY;
  float most = -INFINITY;

  FRAMEPIPE_HD void add(Extremes more) {
    least = more.least < least ? more.least : least;
    most = more.most > most ? more.most : most;
  }
  /// The value nearest to 0 if the others are at most twice that, so that their differences from it are exact.
  FRAMEPIPE_HD float offset() const {
    if (least > most) return 0;
    return least > 0 && most / 2 <= least ? least : most < 0 && least / 2 >= most ? most : 0;
  }
};

struct OffsetLines {
  Points<float> in;
  Segments segments;
  Extremes* extremes;  ///< For each part of each segment.
  float* offsets;      ///< For each part of each line.

  FRAMEPIPE_HD Extremes& extremes_of(Index line, Index number, int part) const {
    return extremes[(line * segments.per_line + number) * in.parts + part];
  }
};

struct FindExtremes : OffsetLines {
  FRAMEPIPE_HD Index size() const { return segments.size(); }
  FRAMEPIPE_HD void operator()(Index item) const {
    const auto [line, number, points] = segments.place(item);
    float* values = in.lines.line(line);
    for (int part = 0; part < in.parts; ++part) {
      Extremes found;
      // Once 0 lies between them there is no offset.
      for (Index p = points.begin; p < points.end && (found.least > 0 || found.most < 0); ++p) {
        found.add({in.at(values, p)[part], in.at(values, p)[part]});
      }
      extremes_of(line, number, part) = found;
    }
  }
};

struct ChooseOffsets : OffsetLines {
  FRAMEPIPE_HD Index size() const { return segments.lines; }
  FRAMEPIPE_HD void operator()(Index line) const {
    for (int part = 0; part < in.parts; ++part) {
      Extremes found;
      for (Index number = 0; number < segments.per_line; ++number) found.add(extremes_of(line, number, part));
      offsets[line * in.parts + part] = found.offset();
    }
  }
};

struct SubtractOffsets : OffsetLines {
  FRAMEPIPE_HD Index size() const { return segments.size(); }
  FRAMEPIPE_HD void operator()(Index item) const {
    const auto [line, number, points] = segments.place(item);
    float* values = in.lines.line(line);
    for (int part = 0; part < in.parts; ++part) {
      const float offset = offsets[line * in.parts + part];
      if (offset == 0) continue;
      for (Index p = points.begin; p < points.end; ++p) in.at(values, p)[part] -= offset;
    }
  }
};

/// An item is a line, whose parts each have half of its state if it is complex.
struct MoveStates {
  Lines<double> states;
  Index numbers_per_part;
  Index parts;
  const float* offsets;
  double sign;

  FRAMEPIPE_HD Index size() const { return states.count(); }
  FRAMEPIPE_HD void operator()(Index line) const {
    for (Index part = 0; part < parts; ++part) {
      states.line(line)[part * numbers_per_part] += sign * offsets[line * parts + part];
    }
  }
};

/// Adds `factor` times each real line's offset to the first number of a line of `to`. An item is a line.
struct AddOffsets {
  Points<float> raw;
  Points<float> bridged;
  Points<float> to;
  float factor;

  FRAMEPIPE_HD Index size() const { return raw.lines.count(); }
  FRAMEPIPE_HD void operator()(Index line) const {
    float* before = raw.lines.line(line);
    float* after = bridged.lines.line(line);
    if (is_missing(*after)) return;
    for (Index p = 0; p < raw.lines.length; ++p) {
      if (raw.lacks(before, p)) continue;
      *to.lines.line(line) += factor * (*raw.at(before, p) - *bridged.at(after, p));
      return;
    }
  }
};

}  // namespace framepipe::gaps
