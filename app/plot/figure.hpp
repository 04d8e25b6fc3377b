// Lays out and draws one plane of a recording, as an image or as lines.
#pragma once

#include "app/plot/colours.hpp"

namespace framepipe::plot {

struct FigureOptions {
  int width = 1000;
  int height = 700;
  std::optional<Limits> limits;  ///< Of the colours or the lines' values.
  bool transpose = false;
  /// How many times longer a unit is down than across; 0 fills the picture. Absent: true, if both are in metres.
  std::optional<double> aspect;
};

struct Layer {
  Cells cells;
  ColourScale scale;
};

class Figure {
 public:
  /// The plane is spanned by `sample` and `across`. With `under`, the figure has the axes of that recording.
  Figure(const Signal& signal, Role across, const FigureOptions& options, const Signal* under);

  /// The most cells of a layer that can be told apart along each role.
  Shape resolution(Depth depth) const;

  std::unique_ptr<Canvas> draw(const Layer& layer, const Layer* under, const std::string& title,
                               const std::string& subtitle) const;

 private:
  /// A place that is the fraction u along the figure's axis is `offset + scale * u` along the upper layer's.
  struct Placing {
    double offset = 0;
    double scale = 1;
  };

  static Placing placing_of(const Axis& upper, const Axis& lower, Role role);
  void set_aspect();
  void draw_heading(Canvas& canvas, const Cells& cells, const std::string& title, const std::string& subtitle) const;
  void paint(const Layer& layer, const PerRole<Placing>& placings, bool transparent, std::vector<Colour>& pixels) const;
  void draw_image(Canvas& canvas, const Layer& layer, const Layer* under) const;
  void draw_colour_bar(Canvas& canvas, const ColourScale& scale, const Cell& total) const;
  void draw_lines(Canvas& canvas, const Cells& cells) const;
  std::vector<Limits> line_limits(const Cells& cells) const;
  void draw_line(Canvas& canvas, const Cells& cells, Index line, const Area& panel, const Limits& limits) const;

  bool both_in_metres() const;
  bool rises() const;
  std::string axis_name(Role role) const;
  std::string value_name() const;

  Signal signal_;
  FigureOptions options_;
  bool layered_;
  PerRole<Placing> placings_;
  bool lines_ = false;
  Role horizontal_;
  Role vertical_ = Role::sample;  ///< With lines: the role that tells the panels apart.
  Area area_;
};

}  // namespace framepipe::plot
