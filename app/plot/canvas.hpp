// The few drawing calls that the pictures need. Only canvas.cpp knows Cairo.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace framepipe::plot {

/// 0xRRGGBB.
using Colour = std::uint32_t;

/// In pixels from the top left corner.
struct Point {
  double x = 0;
  double y = 0;
};

struct Area {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;

  double right() const { return left + width; }
  double bottom() const { return top + height; }
};

struct TextStyle {
  double size = 12;
  double anchor = 0;  ///< The part of the text that lies before its point: 0, 0.5 or 1.
  bool bold = false;
  bool upright = false;  ///< Reads from bottom to top.
};

class Canvas {
 public:
  /// White.
  Canvas(int width, int height);
  ~Canvas();
  Canvas(const Canvas&) = delete;
  Canvas& operator=(const Canvas&) = delete;

  void fill(const Area& area, Colour colour);
  void fill(const std::vector<Point>& corners, Colour colour);
  /// Joins the points. A single one shows as a dot.
  void stroke(const std::vector<Point>& points, Colour colour);
  /// A line just outside the area.
  void outline(const Area& area);
  /// Rows of `area.width` pixels.
  void paste(const Area& area, std::vector<Colour> pixels);

  /// `point` is level with the middle of a digit.
  void write(const std::string& text, Point point, const TextStyle& style);
  double width_of(const std::string& text, const TextStyle& style);

  int width() const;
  int height() const;
  /// Row by row. The highest byte of each means nothing.
  std::span<const Colour> pixels();
  std::vector<std::byte> png();

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
};

constexpr Colour ink = 0x202020;

}  // namespace framepipe::plot
