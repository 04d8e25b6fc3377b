#include "pipeline/batch/series.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "io/standard_stream.hpp"
#include "pipeline/batch/continuity.hpp"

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

}  // namespace

std::vector<Gap> gaps_inside(const Part& part) {
  const std::string name = input_name(part.path);
  std::vector<Gap> gaps;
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

std::vector<Stretch> Series::stretches() const {
  std::vector<Stretch> all(1);
  Index next = past.sample;
  for (Index place = 0; place < size(); ++place) {
    for (const Range run : part(place).axis().stretches()) {
      if (jump_at(part(place), run.begin)) {
        all.emplace_back();
        next = 0;
      }
      all.back().pieces.push_back({place, run, {next, next + run.size()}});
      next += run.size();
    }
  }
  return all;
}

Index Series::longest_stretch() const {
  Index longest = 0;
  for (const Stretch& stretch : stretches()) longest = std::max(longest, stretch.samples().end);
  return longest;
}

Signal Series::signal_of(const Stretch& stretch) const {
  const Piece& first = stretch.pieces.front();
  Signal signal = part(first.part).signal;
  signal.resize(Role::sample, stretch.samples().end);
  Axis& axis = signal.axes.sample;
  if (first.in_file.begin > 0) axis.start = part(first.part).axis().coordinate(first.in_file.begin);
  if (!axis.coordinates.empty()) axis.coordinates = part(first.part).axis().part(first.in_file).coordinates;
  // Without times of their own, the files count on from the first.
  for (Index place = 0; !timed && place < first.part; ++place) {
    axis.start += part(place).end() - part(place + 1).moment(0);
  }
  if (stretch.samples().begin > 0) {
    axis.start = past.origin;
    if (axis.step && same_step(*axis.step, past.step, 0)) axis.step = past.step;
  }
  for (const Piece& piece : stretch.pieces) {
    const Part& joined = part(piece.part);
    if (is_integer(signal.type.scalar)) signal.type = joined.signal.type;
    if (&piece == &first || joined.axis().coordinates.empty()) continue;
    for (Index i = piece.in_file.begin; i < piece.in_file.end; ++i) {
      axis.coordinates.push_back(joined.moment(i).counted_from(signal.start_time));
    }
  }
  return signal;
}

}  // namespace framepipe
