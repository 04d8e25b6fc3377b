// Lists of coordinates, such as time stamps, and the axis that they describe.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/signal.hpp"
#include "base/units.hpp"
#include "io/claims/claim.hpp"

namespace framepipe::claims {

/// Nanoseconds since 1970 in UTC. Wider than a start time, since epochs lie as far back as the year 1.
using Instant = long double;

/// A coordinate is `unit.to_base(base + number) + offset`.
struct Series {
  std::string origin;
  Index size = 0;  ///< 0 if the file has no such list.
  /// Gives `count` numbers, `stride` apart. NaN stands for none.
  std::function<std::vector<double>(Index first, Index count, Index stride)> read;
  std::int64_t base = 0;  ///< Kept apart from the numbers, since nanosecond times exceed 2^53.
  double rounding = 0;    ///< Of the stored type, relative to a number's size. 0 for integers.
  Unit unit;
  double offset = 0;

  std::optional<Instant> epoch;  ///< The instant of coordinate 0.
  bool keeps_epoch = false;      ///< Whether an epoch near the first stamp stays the axis's 0.
  bool is_clock = true;          ///< Whether times are meant to be even, unlike those of events.
  bool unscaled = false;         ///< Time stamps in an unknown unit: they show gaps, but no rate.
  Index points_each = 1;         ///< Above 1 if each stamp is that of a block of points.
  bool beats_nominal = false;    ///< Whether it is a better clock than a stated rate, even where both fit.
  Standing standing = Standing::stated;

  /// In the unit that `text` names. An unknown one stays as it is written.
  Series in(const std::string& text) const;
  Series since(Instant instant) const;
  Series times(double factor) const;

  /// Reads one. NaN if there is none.
  double coordinate(Index point) const {
    return unit.to_base(static_cast<double>(base) + read(point, 1, 1)[0]) + offset;
  }
};

/// For coordinates that are computed rather than stored.
Series series_of(std::vector<double> values, std::string origin);

/// An axis in the series' own numbers. It has neither step nor coordinates if it is one point, or too long to list.
struct Fit {
  Axis axis;
  double tolerance = 0;  ///< How far a stamp may be off, rounding included.
  Index bad_stamps = 0;  ///< Those that were passed over.
};

/// What else is known of a clock, in the series' own numbers.
struct Expectation {
  std::optional<double> step;
  std::optional<double> tolerance;
  double steps = 0.5;  ///< The tolerance as a count of steps, where it is absent.
};

/// For the first `size` time stamps. A lasting jump beyond the tolerance is a break; a passing one is a bad stamp.
/// Nothing if no stamp is valid.
std::optional<Fit> fit_clock(const Series& stamps, Index size, const Expectation& expected);

/// For coordinates that are even only if they are so but for rounding.
std::optional<Fit> fit_positions(const Series& positions, Index size);

/// Whether two steps are one, as two clocks measure it or as a file rounds it.
bool is_same_step(double a, double b);

/// Shifts all coordinates.
void move_start(Axis& axis, double start);

/// Where uneven times pause for far longer than they otherwise do.
std::vector<Break> pauses_in(const std::vector<double>& times, double tolerance);

}  // namespace framepipe::claims
