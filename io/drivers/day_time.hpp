// Instants as seismic formats write them: by the day of the year.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace framepipe {

struct DayTime {
  int year = 1970;
  int day = 1;
  int hour = 0;
  int minute = 0;
  int second = 0;
  std::int64_t nanosecond = 0;

  static DayTime of(std::int64_t nanoseconds) {
    namespace chrono = std::chrono;
    const chrono::sys_time<chrono::nanoseconds> instant{chrono::nanoseconds(nanoseconds)};
    const chrono::sys_days date = chrono::floor<chrono::days>(instant);
    const chrono::year own = chrono::year_month_day(date).year();
    const chrono::hh_mm_ss time(instant - date);
    return {static_cast<int>(own),
            static_cast<int>((date - chrono::sys_days(own / 1 / 1)).count()) + 1,
            static_cast<int>(time.hours().count()),
            static_cast<int>(time.minutes().count()),
            static_cast<int>(time.seconds().count()),
            time.subseconds().count()};
  }

  /// Since 1970. Nothing if a field is out of range. A leap second counts as the second after it.
  std::optional<std::int64_t> nanoseconds() const {
    const auto within = [](std::int64_t value, std::int64_t least, std::int64_t most) {
      return value >= least && value <= most;
    };
    if (!within(year, 1678, 2261) || !within(day, 1, 366) || !within(hour, 0, 23) || !within(minute, 0, 59) ||
        !within(second, 0, 60) || !within(nanosecond, 0, 1'000'000'000)) {
      return std::nullopt;
    }
    const std::int64_t days =
        std::chrono::sys_days(std::chrono::year(year) / 1 / 1).time_since_epoch().count() + day - 1;
    return (((days * 24 + hour) * 60 + minute) * 60 + second) * 1'000'000'000 + nanosecond;
  }
};

/// To the nearest microsecond, still in nanoseconds.
constexpr std::int64_t whole_microseconds(std::int64_t nanoseconds) {
  return (nanoseconds + (nanoseconds < 0 ? -500 : 500)) / 1000 * 1000;
}

}  // namespace framepipe
