// The one table of units, for configs and files alike.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace framepipe {

/// One of this unit is `times / per` of `base`. Dividing keeps "20 ms" the double nearest to 0.02.
struct Unit {
  std::string
      base;  ///< "s", "m", "Hz", "1/m", "m/s", "rad", "dB", another product such as "s/m", or empty for a ratio.
  double times = 1;
  double per = 1;

  double to_base(double value) const { return value * times / per; }
  double from_base(double value) const { return value * per / times; }
};

/// Reads units of time, frequency, length and angle, with any SI prefix, as symbols or names ("us", "msec", "Feet"),
/// and their products and quotients ("m/ns", "m s-1", "1/km"). Nothing for any other text, and for "mhz", which could
/// be millihertz or megahertz.
std::optional<Unit> parse_unit(std::string_view text);

/// Likewise for a unit in a file, which may stand in brackets or begin with a factor: "[mm]", "100 ns".
std::optional<Unit> parse_stored_unit(std::string_view text);

/// Whether stages can compute with an axis in this base unit.
bool is_axis_unit(std::string_view base);

/// Symbols to suggest in place of an unknown one.
const std::vector<std::string>& common_units();

}  // namespace framepipe
