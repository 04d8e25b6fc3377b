#include "pipeline/batch/clock.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/time.hpp"

namespace framepipe {

Clock::Clock(const Series& series, std::span<const Stretch> stretches) : series_(series) {
  for (const Stretch& stretch : stretches) {
    for (Piece piece : stretch.pieces) {
      piece.samples = {piece.samples.begin + stretch.first, piece.samples.end + stretch.first};
      pieces_.push_back(piece);
    }
  }
}

bool Clock::exists(const Series& series) {
  const Axis& axis = series.parts.front().axis();
  const bool spaced = axis.step ? *axis.step > 0 : series.timed && !axis.coordinates.empty();
  return spaced && axis.unit == "s";
}

double Clock::sample_at(const Moment& moment) const {
  const auto has_begun = [&](const Piece& piece) { return moment - series_.start_of(piece) >= 0; };
  const auto next = std::partition_point(pieces_.begin() + 1, pieces_.end(), has_begun);
  const Piece& piece = next[-1];
  const Axis& axis = series_.part(piece.part).axis();
  const double since = moment - series_.start_of(piece);
  auto sample = static_cast<double>(piece.samples.begin);
  if (axis.step) {
    sample += since / *axis.step;
  } else {
    const double wanted = axis.coordinate(piece.in_file.begin) + since;
    const Index later = piece.samples.begin + (first_stamp_from(axis, piece.in_file, wanted) - piece.in_file.begin);
    sample = static_cast<double>(later);
    if (later > pieces_.front().samples.begin && later < pieces_.back().samples.end) {
      const double interval = moment_at(sample) - moment_at(sample - 1);
      if (interval > 0) sample -= std::clamp((moment_at(sample) - moment) / interval, 0.0, 1.0);
    }
  }
  return next == pieces_.end() ? sample : std::min(sample, static_cast<double>(next->samples.begin));
}

Moment Clock::moment_at(double sample) const {
  const auto has_begun = [&](const Piece& piece) { return static_cast<double>(piece.samples.begin) <= sample + 1e-6; };
  const Piece& piece = std::partition_point(pieces_.begin() + 1, pieces_.end(), has_begun)[-1];
  const Part& part = series_.part(piece.part);
  const double since = sample - static_cast<double>(piece.samples.begin);
  if (!part.axis().step) {
    const Index earlier = std::clamp<Index>(static_cast<Index>(since + 1e-6), 0, piece.in_file.size() - 1);
    Moment moment = part.moment(piece.in_file.begin + earlier);
    const double fraction = since - static_cast<double>(earlier);
    if (fraction > 1e-6 && std::ceil(sample) < static_cast<double>(pieces_.back().samples.end)) {
      moment.coordinate += fraction * (moment_at(std::ceil(sample)) - moment);
    }
    return moment;
  }
  Moment moment = series_.start_of(piece);
  moment.coordinate += since * *part.axis().step;
  return moment;
}

std::optional<std::int64_t> instant_of(const Moment& moment) {
  return moment.start_time ? add_seconds(*moment.start_time, moment.coordinate) : std::nullopt;
}

std::string to_string(const Moment& moment) {
  const std::optional<std::int64_t> instant = instant_of(moment);
  return instant ? format_time(*instant) : fmt::format("{:.12g} s", moment.coordinate);
}

Index first_stamp_from(const Axis& stamps, Range points, double coordinate) {
  while (!points.empty()) {
    const Index middle = points.begin + points.size() / 2;
    points = stamps.coordinate(middle) < coordinate ? Range{middle + 1, points.end} : Range{points.begin, middle};
  }
  return points.begin;
}

}  // namespace framepipe
