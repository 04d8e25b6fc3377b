// Between samples and moments, by the clock of each file, so that drift never adds up.
#pragma once

#include "pipeline/batch/series.hpp"

namespace framepipe {

class Clock {
 public:
  /// Counts samples on the grid that the stretches share; a stretch that has its own comes alone.
  Clock(const Series& series, std::span<const Stretch> stretches);

  /// Whether the series' samples have times at all.
  static bool exists(const Series& series);

  /// With a fraction. Samples that no file holds go on at the pace of those before, or else of the first.
  double sample_at(const Moment& moment) const;
  Moment moment_at(double sample) const;

 private:
  const Series& series_;
  std::vector<Piece> pieces_;
};

/// The number of the interval of `every` nanoseconds that holds an instant, from 1970.
constexpr std::int64_t interval_of(std::int64_t instant, std::int64_t every) {
  return instant / every - (instant % every < 0 ? 1 : 0);
}

/// Nothing without a start time.
std::optional<std::int64_t> instant_of(const Moment& moment);

/// ISO 8601, or a coordinate where there is no start time.
std::string to_string(const Moment& moment);

/// The first of the `points` of a rising axis that is not before the coordinate, or else their end.
Index first_stamp_from(const Axis& stamps, Range points, double coordinate);

}  // namespace framepipe
