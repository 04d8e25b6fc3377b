// Lays out and draws one plane of a recording, as an image or as lines.
#pragma once

#include "app/plot/colours.hpp"

namespace framepipe::plot {

struct FigureOptions {
  int width = 1000;
  int height = 700;
  std::optional<Limits> limits;  ///< Of the colours or the lines' values.
  bool transpose = false;
};

class Figure {
 public:
  /// The plane is spanned by `sample` and `across`.
  Figure(const Signal& signal, Role across, const FigureOptions& options);

  /// The most cells that can be told apart along each role.
  Shape resolution() const;

  /// The bytes of a PNG file.
  std::vector<std::byte> draw(const Cells& cells, const std::string& title, const std::string& subtitle) const;

 private:
  void keep_true_aspect();
  void draw_heading(Canvas& canvas, const Cells& cells, const std::string& title, const std::string& subtitle) const;
  void draw_image(Canvas& canvas, const Cells& cells) const;
  void draw_colour_bar(Canvas& canvas, const ColourScale& scale, const Cell& total) const;
  void draw_lines(Canvas& canvas, const Cells& cells) const;
  std::vector<Limits> line_limits(const Cells& cells) const;
  void draw_line(Canvas& canvas, const Cells& cells, Index line, const Area& panel, const Limits& limits) const;

  bool both_in_metres() const;
  std::string axis_name(Role role) const;
  std::string value_name() const;

  Signal signal_;
  FigureOptions options_;
  bool lines_ = false;
  Role horizontal_;
  Role vertical_ = Role::sample;  ///< With lines: the role that tells the panels apart.
  Area area_;
};

}  // namespace framepipe::plot
