#include "pipeline/batch/series.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/time.hpp"
#include "io/standard_stream.hpp"
#include "pipeline/batch/continuity.hpp"
#include "pipeline/batch/joined_coordinates.hpp"

namespace framepipe {
namespace {

/// By how much the clock jumps at a sample, if that is more than drift.
std::optional<double> jump_at(const Part& part, Index sample) {
  if (sample == 0) return std::nullopt;
  const Axis& axis = part.axis();
  const double jump =
      axis.coordinate(sample) - axis.coordinate(sample - 1) - axis.step.value_or(axis.coordinates.empty() ? 1 : 0);
  return std::abs(jump) <= part.tolerance() ? std::nullopt : std::optional(jump);
}

/// Sorts the runs of a series' files into stretches.
class StretchBuilder {
 public:
  StretchBuilder(const Series& series, const GridPlace& past) : series_(series), past_(past) {
    if (!series.timed && past.sample > 0) {
      counted_on_ = past.origin + static_cast<double>(past.sample) * past.step - series.part(0).axis().coordinate(0);
    }
  }

  void add(Index place, Range run) {
    if (!series_.timed && place > 0 && run.begin == 0) {
      counted_on_ += series_.part(place - 1).end() - series_.part(place).moment(0);
    }
    if (place == 0 && past_.skipped < series_.part(0).axis().size) run.begin = std::max(run.begin, past_.skipped);
    if (run.empty()) return;
    const Piece piece{place, run, {}, counted_on_};
    if (all_.empty()) return begin_first(piece);
    if (follows(piece)) return append(piece);
    if (series_.has_grid()) return place_on_grid(piece);
    const Piece& last = all_.back().pieces.back();
    if (series_.fills_gaps && series_.start_of(piece) - series_.end_of(last) <= 0) return append(after(last, piece));
    begin(piece, 0, 0);
  }

  std::vector<Stretch> finish() { return std::move(all_); }

 private:
  void begin_first(const Piece& piece) {
    const GridPlace& past = past_;
    const std::optional<Moment>& known = past.start ? past.start : series_.recording_start;
    zero_ = known ? known->start_time : series_.part(0).start_time;
    begin(piece, past.first, past.snap);
    Stretch& stretch = all_.back();
    stretch.pieces.front().samples = {past.sample, past.sample + piece.in_file.size()};
    stretch.start.coordinate -= static_cast<double>(past.sample) * past.step;
    stretch.start = past.start.value_or(stretch.start);
  }

  void begin(Piece piece, Index first, double snap) {
    piece.shift += snap;
    piece.samples = {0, piece.in_file.size()};
    all_.push_back({{piece}, {zero_, series_.start_of(piece).counted_from(zero_)}, first, snap});
    snap_ = snap;
  }

  void append(Piece piece) {
    if (piece.in_file.empty()) return;
    const Index end = all_.back().samples().end;
    piece.samples = {end, end + piece.in_file.size()};
    piece.shift += snap_;
    all_.back().pieces.push_back(piece);
  }

  bool follows(const Piece& piece) const {
    const Piece& last = all_.back().pieces.back();
    const Part& before = series_.part(last.part);
    if (last.part == piece.part) return last.in_file.end == piece.in_file.begin && !jump_at(before, last.in_file.end);
    const bool meet = last.in_file.end == before.axis().size && piece.in_file.begin == 0;
    return meet && !(series_.fills_gaps && series_.timed && jump_between(before, series_.part(piece.part)));
  }

  void place_on_grid(Piece piece) {
    const Stretch& stretch = all_.back();
    const double step = series_.part(piece.part).axis().step.value_or(1);
    const GridPlace end{.sample = stretch.samples().end, .step = step, .start = stretch.start};
    const GridPlace place = placed_after(end, series_.end_of(stretch.pieces.back()), series_.start_of(piece));
    if (place.sample > end.sample) return begin(piece, stretch.first + place.sample, place.snap);
    piece.in_file.begin += end.sample - place.sample;
    if (piece.in_file.empty()) return;
    snap_ = place.snap;
    append(piece);
  }

  /// The uneven samples of `piece` that are later than all of `last`.
  Piece after(const Piece& last, Piece piece) const {
    const Moment end = series_.end_of(last);
    while (!piece.in_file.empty() && series_.start_of(piece) - end <= 0) ++piece.in_file.begin;
    return piece;
  }

  const Series& series_;
  const GridPlace& past_;
  std::vector<Stretch> all_;
  std::optional<std::int64_t> zero_;
  double counted_on_ = 0;
  double snap_ = 0;
};

}  // namespace

GridPlace placed_after(const GridPlace& end, const Moment& ended, const Moment& next) {
  const Moment start = end.start.value_or(ended);
  const double exact = (next - start) / end.step;
  // What the clock has drifted since the stretch began is no part of the gap.
  const Index drift = std::llround((ended - start) / end.step) - end.sample;
  return {.sample = std::llround(exact) - drift, .snap = (std::round(exact) - exact) * end.step};
}

std::vector<Gap> gaps_inside(const Part& part) {
  const std::string name = input_name(part.path);
  std::vector<Gap> gaps;
  if (part.gap_before) gaps.push_back(*part.gap_before);
  for (const Break& resumed : part.axis().breaks) {
    if (const std::optional<double> jump = jump_at(part, resumed.point)) {
      gaps.push_back(gap_in_time(part, part, *jump, fmt::format("before sample {} of {}", resumed.point, name)));
    }
  }
  return gaps;
}

Range Stretch::pieces_holding(Range samples) const {
  const auto before = [&](const Piece& piece) { return piece.samples.end <= samples.begin; };
  const auto not_after = [&](const Piece& piece) { return piece.samples.begin < samples.end; };
  return {std::ranges::partition_point(pieces, before) - pieces.begin(),
          std::ranges::partition_point(pieces, not_after) - pieces.begin()};
}

Index Stretch::sample_near(double place) const {
  return std::clamp(static_cast<Index>(place + 1e-6), samples().begin, samples().end - 1);
}

Index longest_of(const std::vector<Stretch>& stretches) {
  Index longest = 0;
  for (const Stretch& stretch : stretches) longest = std::max(longest, stretch.samples().end);
  return longest;
}

Moment Series::start_of(const Piece& piece) const {
  const Part& own = part(piece.part);
  return {own.start_time, own.axis().coordinate(piece.in_file.begin) + piece.shift};
}

Moment Series::end_of(const Piece& piece) const {
  const Part& own = part(piece.part);
  return {own.start_time, own.axis().coordinate(piece.in_file.end - 1) + own.axis().step.value_or(0) + piece.shift};
}

std::vector<Stretch> Series::stretches(const GridPlace& from) const {
  StretchBuilder builder(*this, from);
  for (Index place = 0; place < size(); ++place) {
    for (const Range run : part(place).axis().stretches()) builder.add(place, run);
  }
  return builder.finish();
}

GridPlace Series::grid_of(const Stretch& stretch) const {
  const Piece& first = stretch.pieces.front();
  const Axis& axis = part(first.part).axis();
  GridPlace grid{0, axis.start, axis.step.value_or(0), stretch.start, stretch.first, stretch.snap};
  if (first.in_file.begin > 0) grid.origin = axis.coordinate(first.in_file.begin);
  // Without times of their own, the files count on from the first.
  for (Index place = 0; !timed && place < first.part; ++place) {
    grid.origin += part(place).end() - part(place + 1).moment(0);
  }
  if (stretch.samples().begin > 0) {
    grid.origin = past.origin;
    if (axis.step && same_step(*axis.step, past.step, 0)) grid.step = past.step;
  }
  if (has_grid()) grid.origin = stretch.start.coordinate;
  return grid;
}

std::vector<PartPlaces> Series::places_in(const std::vector<Stretch>& all) const {
  std::vector<PartPlaces> places(parts.size());
  Index last = -1;
  for (const Stretch& stretch : all) {
    GridPlace place = grid_of(stretch);
    for (const Piece& piece : stretch.pieces) {
      PartPlaces& own = places[static_cast<std::size_t>(piece.part)];
      if (timed) place.snap = piece.shift;  // It changes at an overlap.
      if (std::exchange(last, piece.part) != piece.part) {
        place.sample = piece.samples.begin;
        place.skipped = piece.in_file.begin;
        own.begin = place;
      }
      place.sample = piece.samples.end;
      own.end = place;
      own.end.skipped = own.begin.skipped;
    }
  }
  return places;
}

Signal Series::signal_of(const Stretch& stretch) const {
  const Piece& first = stretch.pieces.front();
  Signal signal = part(first.part).signal();
  signal.resize(Role::sample, stretch.samples().end);
  Axis& axis = signal.axes.sample;
  const GridPlace grid = grid_of(stretch);
  axis.start = grid.origin;
  if (axis.step) axis.step = grid.step;
  if ((has_grid() || stretch.samples().begin > 0) && stretch.start.start_time) {
    signal.start_time = add_seconds(*stretch.start.start_time, stretch.start.coordinate - axis.start);
  }
  std::vector<AxisRun> stamps;
  for (const Piece& piece : stretch.pieces) {
    const Part& joined = part(piece.part);
    if (is_integer(signal.type.scalar)) signal.type = joined.form->type;
    if (axis.coordinates.empty()) continue;
    const double shift = &piece == &first ? 0 : Moment{joined.start_time}.counted_from(signal.start_time);
    stamps.push_back({joined.unbroken_axis(), piece.in_file, shift});
  }
  axis.coordinates = joined_coordinates(std::move(stamps));
  return signal;
}

}  // namespace framepipe
