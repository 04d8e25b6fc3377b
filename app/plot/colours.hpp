// Chooses a colour map and its limits to suit the values.
#pragma once

#include <optional>

#include "app/plot/canvas.hpp"
#include "app/plot/cells.hpp"

namespace framepipe::plot {

struct Limits {
  double low = 0;
  double high = 1;
};

/// Limits that a scale can be drawn between: finite, and apart.
Limits drawable(Limits limits);

/// In none of the maps.
constexpr Colour missing_colour = 0x3cb44b;

/// Whether an image stands alone, or is the lower or upper one of two.
enum class Depth : std::uint8_t { alone, under, over };

class ColourScale {
 public:
  /// Grey for decibels, blue to red around 0 for signed values, and dark to bright for others. Of two images,
  /// the lower one is always grey, and the upper one never.
  ColourScale(const Cells& cells, bool decibels, const std::optional<Limits>& given, Depth depth);

  const Limits& limits() const { return limits_; }
  /// `fraction` runs from 0 at the low limit to 1 at the high one.
  Colour at(double fraction) const;
  /// That of the extreme which stands out more, tinted if some of the cell is missing and the image stands alone.
  Colour of(const Cell& cell) const;

 private:
  double shown(const Cell& cell) const;
  /// The finite values that the cells show, each less `centre` and without its sign if that is given.
  std::vector<double> shown_values(const Cells& cells, std::optional<double> centre = {}) const;

  std::vector<Colour> map_;
  Depth depth_;
  Limits limits_;
  std::optional<double> centre_;  ///< What ordinary values lie around. Absent where only high ones are peaks.
};

}  // namespace framepipe::plot
