// The ticks and title of an axis or a colour bar.
#pragma once

#include <string>
#include <vector>

#include "base/signal.hpp"

namespace framepipe::plot {

struct Tick {
  double place = 0;  ///< From 0 at the ruler's start to 1 at its end.
  std::string label;
};

struct Ruler {
  std::string title;  ///< "time (ms)".
  std::vector<Tick> ticks;
};

struct Measure {
  std::string name;
  std::string unit;
  /// The size that decides the unit's prefix, if larger than the ruler's own. Rulers that share it get the same one.
  double magnitude = 0;
};

/// Round values between `start` and `end`, which differ and may fall. There are about `ticks` of them.
Ruler value_ruler(const Measure& measure, double start, double end, double ticks);

/// From half a point before the first to half a point after the last. Uneven points are drawn evenly, and some of them
/// are labelled with their coordinates.
Ruler axis_ruler(const Measure& measure, const Axis& axis, double ticks);

/// The largest coordinate, without its sign.
double magnitude_of(const Axis& axis);

/// "12.5 ms", "−3.2e-09".
std::string quantity_text(double value, const std::string& unit);

/// "−3 to 4 V", "20 µV to 3 mV".
std::string range_text(double low, double high, const std::string& unit);

}  // namespace framepipe::plot
