#pragma once

#include <cstdint>
#include <optional>

namespace framepipe {

/// A place on a file's clock. The two terms stay apart, since a double cannot hold an instant to the nanosecond.
struct Moment {
  std::optional<std::int64_t> start_time;
  double coordinate = 0;

  /// Its coordinate on a clock that has another start time.
  double counted_from(std::optional<std::int64_t> other) const {
    constexpr std::int64_t billion = 1'000'000'000;
    const std::int64_t from = other.value_or(0);
    const std::int64_t to = start_time.value_or(0);
    const std::int64_t seconds = to / billion - from / billion;
    return static_cast<double>(seconds) + static_cast<double>(to % billion - from % billion) / 1e9 + coordinate;
  }

  double operator-(const Moment& earlier) const {
    return Moment{start_time, coordinate - earlier.coordinate}.counted_from(earlier.start_time);
  }
};

}  // namespace framepipe
