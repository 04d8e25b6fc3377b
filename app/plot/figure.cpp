#include "app/plot/figure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "app/plot/ruler.hpp"
#include "base/error.hpp"

namespace framepipe::plot {
namespace {

// In pixels.
constexpr double left_margin = 80;
constexpr double right_margin = 112;
constexpr double top_margin = 76;
constexpr double bottom_margin = 54;
constexpr double least_width = 560;
constexpr double least_bar_height = 120;
constexpr double tick_length = 5;
constexpr double across_per_tick = 90;
constexpr double down_per_tick = 60;

constexpr Colour line_colour = 0x1b4f9c;

enum class Side : std::uint8_t { left, right, bottom };

/// A vertical ruler starts at the top.
void draw_ticks(Canvas& canvas, const Area& area, Side side, const Ruler& ruler, double text_size = 12) {
  for (const Tick& tick : ruler.ticks) {
    if (side == Side::bottom) {
      const double x = std::floor(area.left + tick.place * (area.width - 1e-6));
      canvas.fill(Area{x, area.bottom(), 1, tick_length}, ink);
      canvas.write(tick.label, {x, area.bottom() + 15}, {.size = text_size, .anchor = 0.5});
      continue;
    }
    const bool left = side == Side::left;
    const double y = std::floor(area.top + tick.place * (area.height - 1e-6));
    canvas.fill(Area{left ? area.left - tick_length : area.right(), y, tick_length, 1}, ink);
    canvas.write(tick.label, {left ? area.left - 8 : area.right() + 8, y},
                 {.size = text_size, .anchor = left ? 1. : 0});
  }
}

void draw_title(Canvas& canvas, const Area& area, Side side, const std::string& title) {
  const double middle = area.top + area.height / 2;
  const Point place = side == Side::bottom ? Point{area.left + area.width / 2, area.bottom() + 37}
                      : side == Side::left ? Point{area.left - 66, middle}
                                           : Point{area.right() + 66, middle};
  canvas.write(title, place, {.size = 13, .anchor = 0.5, .upright = side != Side::bottom});
}

void draw_ruler(Canvas& canvas, const Area& area, Side side, const Ruler& ruler) {
  draw_ticks(canvas, area, side, ruler);
  draw_title(canvas, area, side, ruler.title);
}

/// Drops the start of a text that is too wide, since names differ most at their ends.
std::string fitted(Canvas& canvas, const std::string& text, const TextStyle& style, double width) {
  constexpr std::size_t longest = 400;
  if (text.size() <= longest && canvas.width_of(text, style) <= width) return text;
  for (std::size_t cut = text.size() - std::min(text.size(), longest); cut < text.size(); ++cut) {
    const bool inside_a_character = (static_cast<unsigned char>(text[cut]) & 0xc0U) == 0x80U;
    std::string rest = "…" + text.substr(cut);
    if (!inside_a_character && canvas.width_of(rest, style) <= width) return rest;
  }
  return "";
}

/// Tries for two labels, which give the scale. Those near an edge would run into a neighbouring panel's.
Ruler panel_ruler(const Measure& measure, const Limits& limits, double height, bool has_neighbours) {
  const double clearance = has_neighbours ? 5 / height : 0;
  Ruler ruler;
  for (int ticks = 2; ticks <= 4 && ruler.ticks.size() < 2; ++ticks) {
    Ruler finer = value_ruler(measure, limits.high, limits.low, std::max(height / down_per_tick, ticks + 0.5));
    std::erase_if(finer.ticks, [&](const Tick& tick) { return tick.place < clearance || tick.place > 1 - clearance; });
    const bool crowded = finer.ticks.size() > 1 && std::abs(finer.ticks[1].place - finer.ticks[0].place) * height < 9;
    if (crowded && !ruler.title.empty()) break;
    ruler = std::move(finer);
  }
  return ruler;
}

bool suits_lines(Index lines, Index points) { return lines <= 4 || (lines <= 16 && points >= 8 * lines); }

/// How long after its frame's coordinate a value belongs, where the sample axis does not show that.
double place_in_frame(const Signal& signal) {
  const Axis& samples = signal.axes.sample;
  if (signal.frame_centre) return *signal.frame_centre;
  const bool one_instant = samples.size == 1 && !signal.lagged && samples.unit == "s";
  return one_instant && samples.unit == signal.axes.frame.unit ? samples.coordinate(0) : 0;
}

void delay(Axis& axis, double by) {
  axis.start += by;
  axis.coordinates.apply([&](double coordinate) { return coordinate + by; });
}

}  // namespace

Figure::Figure(const Signal& signal, Role across, const FigureOptions& options, const Signal* under)
    : signal_{.axes = (under != nullptr ? *under : signal).axes,
              .type = signal.type,
              .unit = signal.unit,
              .lagged = signal.lagged},
      options_(options),
      layered_(under != nullptr),
      horizontal_(across),
      area_{left_margin, top_margin, options.width - left_margin - right_margin,
            options.height - top_margin - bottom_margin} {
  for (const Role role : all_roles) {
    Axis& axis = signal_.axes[role];
    // Coordinates that are all alike tell the points apart less well than their numbers do.
    const auto same = [&](double coordinate) { return coordinate == axis.coordinates.front(); };
    if (axis.coordinates.size() > 1 && std::all_of(axis.coordinates.begin(), axis.coordinates.end(), same)) {
      axis = {.size = axis.size};
    }
  }
  if (across == Role::frame) delay(signal_.axes.frame, place_in_frame(under != nullptr ? *under : signal));
  for (const Role role : {across, Role::sample}) {
    if (under != nullptr) placings_[role] = placing_of(signal.axes[role], under->axes[role], role);
  }
  const Index others = signal.axes[across].size;
  const Index samples = signal.axes.sample.size;
  const bool along_sample = (samples > 1 || others == 1) && suits_lines(others, samples);
  lines_ = !layered_ && (along_sample || suits_lines(samples, others));
  if (lines_ ? along_sample : options.transpose) std::swap(horizontal_, vertical_);
  if (!lines_) set_aspect();
}

Figure::Placing Figure::placing_of(const Axis& upper, const Axis& lower, Role role) {
  const auto even = [](const Axis& axis) { return axis.step && axis.coordinates.empty() && axis.breaks.empty(); };
  const auto extent = [](const Axis& axis) {
    return fmt::format("{} points from {}", axis.size,
                       range_text(axis.coordinate(0), axis.coordinate(axis.size - 1), axis.unit));
  };
  const auto refuse = [&](const char* reason) {
    throw UsageError(
        fmt::format("--over: along {}, the picture has {} and the one under it {}, which {}; give both "
                    "the same axes",
                    name_of(role), extent(upper), extent(lower), reason));
  };
  if (!even(upper) || !even(lower) || upper.unit != lower.unit) {
    const bool unknown = upper.unit.empty() || lower.unit.empty();
    const bool alike =
        upper.unit == lower.unit && upper.coordinates == lower.coordinates && upper.breaks == lower.breaks;
    if (upper.size != lower.size || !(unknown || alike)) refuse("cannot be matched");
    return {};
  }
  const double upper_step = upper.step.value_or(1);
  const double lower_step = lower.step.value_or(1);
  const double length = upper_step * static_cast<double>(upper.size);
  const Placing placing{((lower.start - lower_step / 2) - (upper.start - upper_step / 2)) / length,
                        lower_step * static_cast<double>(lower.size) / length};
  const double far_end = placing.offset + placing.scale;
  if (!(std::min(placing.offset, far_end) < 1 && std::max(placing.offset, far_end) > 0)) refuse("do not overlap");
  return placing;
}

bool Figure::both_in_metres() const {
  return signal_.axes[horizontal_].unit == "m" && signal_.axes[vertical_].unit == "m";
}

// Time and depth run downwards, as on an echo sounder. Frequency and speed rise.
bool Figure::rises() const {
  const std::string& unit = signal_.axes[vertical_].unit;
  return unit == "Hz" || unit == "1/m" || unit == "m/s";
}

void Figure::set_aspect() {
  constexpr double most_slender = 12;
  if (options_.aspect ? *options_.aspect == 0 : !both_in_metres()) return;
  const auto length = [&](Role role) {
    const Axis& axis = signal_.axes[role];
    return std::abs(axis.step.value_or(axis.unit.empty() ? 1 : 0)) * static_cast<double>(axis.size);
  };
  const double shape = length(horizontal_) / length(vertical_) / options_.aspect.value_or(1);
  if (!options_.aspect && !(shape >= 1 / most_slender && shape <= most_slender)) return;
  if (signal_.axes[horizontal_].unit != signal_.axes[vertical_].unit || !std::isnormal(shape)) {
    throw UsageError("a number for --aspect needs two evenly spaced axes in one unit; use --aspect auto, and --size");
  }
  area_.width = std::max(std::round(std::min(area_.width, area_.height * shape)), 1.0);
  area_.height = std::max(std::round(std::min(area_.height, area_.width / shape)), 1.0);
}

Shape Figure::resolution(Depth depth) const {
  const auto cells = [&](Role role, double pixels) {
    const double shrinking = depth == Depth::over ? std::max(std::abs(placings_[role].scale), 1.0) : 1;
    return std::max(static_cast<Index>(pixels / shrinking + 1e-6), Index{1});
  };
  Shape most{1, 1, 1};
  most[horizontal_] = cells(horizontal_, area_.width);
  most[vertical_] = cells(vertical_, area_.height);
  return most;
}

std::string Figure::axis_name(Role role) const {
  const std::string& unit = signal_.axes[role].unit;
  if (role == Role::sample && signal_.lagged) return "lag";
  if (unit == "s") return role == Role::sample ? "time" : fmt::format("time of {}", name_of(role));
  if (unit == "m" && role == Role::sample && both_in_metres())
    return signal_.axes.sample.step.value_or(1) < 0 ? "height" : "depth";
  if (unit == "m") return role == Role::sample ? "range" : "distance";
  if (unit == "m/s") return "speed";
  if (unit == "rad") return "angle";
  if (unit == "Hz") return "frequency";
  return unit == "1/m" ? "wavenumber" : name_of(role);
}

std::string Figure::value_name() const {
  return signal_.type.complex ? "magnitude" : signal_.unit == "dB" ? "level" : "value";
}

std::unique_ptr<Canvas> Figure::draw(const Layer& layer, const Layer* under, const std::string& title,
                                     const std::string& subtitle) const {
  const double height = top_margin + std::max(area_.height, least_bar_height) + bottom_margin;
  auto canvas = std::make_unique<Canvas>(static_cast<int>(std::max(area_.right() + right_margin, least_width)),
                                         static_cast<int>(height));
  draw_heading(*canvas, layer.cells, title, subtitle);
  if (lines_) {
    draw_lines(*canvas, layer.cells);
  } else {
    draw_image(*canvas, layer, under);
  }
  return canvas;
}

void Figure::draw_heading(Canvas& canvas, const Cells& cells, const std::string& title,
                          const std::string& subtitle) const {
  const double room = std::max(area_.right() + right_margin, least_width) - left_margin - 8;
  const auto write = [&](const std::string& text, double y, const TextStyle& style) {
    canvas.write(fitted(canvas, text, style, room), {left_margin, y}, style);
  };
  write(title, 17, {.size = 15, .bold = true});
  write(subtitle, 38, {.size = 11});

  const Cell total = cells.total();
  std::string summary = "no values";
  if (!total.empty())
    summary = fmt::format("{}s from {}", value_name(), range_text(total.low, total.high, signal_.unit));
  if (count(cells.group()) > 1) summary += fmt::format("; {} to a pixel", count(cells.group()));
  if (total.missing > 0) summary += fmt::format("; {} missing", total.missing);
  write(summary, 55, {.size = 11});
  if (total.missing > 0 && !layered_) {
    canvas.fill(Area{left_margin + std::round(canvas.width_of(summary, {.size = 11})) + 6, 50, 10, 10}, missing_colour);
  }
}

void Figure::paint(const Layer& layer, const PerRole<Placing>& placings, bool transparent,
                   std::vector<Colour>& pixels) const {
  // Negative for a pixel that lies beside the layer.
  const auto cell_at = [&](Role role, Index pixel, Index all) {
    const double middle = (static_cast<double>(pixel) + 0.5) / static_cast<double>(all);
    const double along = placings[role].offset + placings[role].scale * middle;
    return along >= 0 && along < 1 ? static_cast<Index>(along * static_cast<double>(layer.cells.shape()[role])) : -1;
  };
  const auto width = static_cast<Index>(area_.width);
  const auto height = static_cast<Index>(area_.height);
  PerRole<Index> place;
  for (Index y = 0; y < height; ++y) {
    place[vertical_] = cell_at(vertical_, rises() ? height - 1 - y : y, height);
    for (Index x = 0; x < width && place[vertical_] >= 0; ++x) {
      place[horizontal_] = cell_at(horizontal_, x, width);
      if (place[horizontal_] < 0 || (transparent && layer.cells[place].empty())) continue;
      pixels[static_cast<std::size_t>(y * width + x)] = layer.scale.of(layer.cells[place]);
    }
  }
}

void Figure::draw_image(Canvas& canvas, const Layer& layer, const Layer* under) const {
  std::vector<Colour> pixels(static_cast<std::size_t>(area_.width * area_.height));
  if (under != nullptr) paint(*under, {}, false, pixels);
  paint(layer, placings_, under != nullptr, pixels);
  canvas.paste(area_, std::move(pixels));
  canvas.outline(area_);

  const double shared =
      both_in_metres() ? std::max(magnitude_of(signal_.axes[horizontal_]), magnitude_of(signal_.axes[vertical_])) : 0;
  const auto ruler = [&](Role role, double ticks) {
    return axis_ruler({axis_name(role), signal_.axes[role].unit, shared}, signal_.axes[role], ticks);
  };
  Ruler down = ruler(vertical_, area_.height / down_per_tick);
  for (Tick& tick : down.ticks) tick.place = rises() ? 1 - tick.place : tick.place;
  draw_ruler(canvas, area_, Side::left, down);
  draw_ruler(canvas, area_, Side::bottom, ruler(horizontal_, area_.width / across_per_tick));
  draw_colour_bar(canvas, layer.scale, layer.cells.total());
}

void Figure::draw_colour_bar(Canvas& canvas, const ColourScale& scale, const Cell& total) const {
  const Area bar{area_.right() + 14, area_.top, 16, std::max(area_.height, least_bar_height)};
  for (int row = 0; row < static_cast<int>(bar.height); ++row) {
    canvas.fill(Area{bar.left, bar.top + row, bar.width, 1}, scale.at(1 - (row + 0.5) / bar.height));
  }
  canvas.outline(bar);
  // A pointed end says that some values lie beyond it.
  const auto point = [&](double base, double tip, Colour colour) {
    const std::vector<Point> corners{
        {bar.left - 0.5, base}, {bar.left + bar.width / 2, tip}, {bar.right() + 0.5, base}};
    canvas.fill(corners, colour);
    canvas.stroke(corners, ink);
  };
  const Limits& limits = scale.limits();
  if (total.high > limits.high) point(bar.top - 1, bar.top - 11, scale.at(1));
  if (total.low < limits.low) point(bar.bottom() + 1, bar.bottom() + 11, scale.at(0));
  draw_ruler(canvas, bar, Side::right,
             value_ruler({value_name(), signal_.unit}, limits.high, limits.low, bar.height / down_per_tick));
}

/// The lines share their limits, unless that would flatten one of them.
std::vector<Limits> Figure::line_limits(const Cells& cells) const {
  constexpr double most_flattening = 12;
  std::vector<Cell> lines(static_cast<std::size_t>(cells.shape()[vertical_]));
  Cell all;
  PerRole<Index> place;
  for (Cell& line : lines) {
    for (place[horizontal_] = 0; place[horizontal_] < cells.shape()[horizontal_]; ++place[horizontal_]) {
      for (const double value : {cells[place].low, cells[place].high}) {
        if (std::isfinite(value)) line.merge({value, value});
      }
    }
    all.merge(line);
    ++place[vertical_];
  }
  const bool share = std::none_of(lines.begin(), lines.end(), [&](const Cell& line) {
    return line.high > line.low && all.high - all.low > most_flattening * (line.high - line.low);
  });
  std::vector<Limits> limits;
  for (const Cell& line : lines) {
    const Cell& shown = share || line.empty() ? all : line;
    const double spare = shown.empty() ? 0 : shown.high / 25 - shown.low / 25;
    limits.push_back(drawable(options_.limits.value_or(Limits{shown.low - spare, shown.high + spare})));
  }
  return limits;
}

void Figure::draw_lines(Canvas& canvas, const Cells& cells) const {
  const std::vector<Limits> limits = line_limits(cells);
  Measure values{value_name(), signal_.unit};
  for (const Limits& line : limits) values.magnitude = std::max({values.magnitude, -line.low, line.high});
  const Axis& panels = signal_.axes[vertical_];
  const double pitch = area_.height / static_cast<double>(limits.size());
  const auto edge = [&](Index line) { return area_.top + std::round(static_cast<double>(line) * pitch); };
  const bool low_panels = pitch < 2 * down_per_tick;
  for (Index line = 0; line < std::ssize(limits); ++line) {
    const Limits& own = limits[static_cast<std::size_t>(line)];
    const Area panel{area_.left, edge(line), area_.width, edge(line + 1) - edge(line) - 1};
    draw_line(canvas, cells, line, panel, own);
    canvas.outline(panel);

    const Ruler ruler = panel_ruler(values, own, panel.height, limits.size() > 1);
    draw_ticks(canvas, panel, Side::left, ruler, low_panels ? 9 : 12);
    const std::string common = value_ruler(values, values.magnitude, 0, 1).title;
    if (line == 0) draw_title(canvas, area_, Side::left, limits.size() == 1 ? ruler.title : common);
    if (limits.size() == 1) continue;
    if (ruler.title != common) canvas.write(ruler.title, {panel.left + 4, panel.top + 8}, {.size = 9});
    const std::string label = panels.unit.empty() ? fmt::format("{} {:g}", name_of(vertical_), panels.coordinate(line))
                                                  : quantity_text(panels.coordinate(line), panels.unit);
    canvas.write(label, {panel.right() + 8, panel.top + panel.height / 2}, {});
  }
  const Axis& axis = signal_.axes[horizontal_];
  draw_ruler(canvas, area_, Side::bottom,
             axis_ruler({axis_name(horizontal_), axis.unit}, axis, area_.width / across_per_tick));
}

void Figure::draw_line(Canvas& canvas, const Cells& cells, Index line, const Area& panel, const Limits& limits) const {
  const Index columns = cells.shape()[horizontal_];
  const double column_width = panel.width / static_cast<double>(columns);
  const auto level = [&](double value) {
    return panel.top + panel.height * std::clamp((limits.high - value) / (limits.high - limits.low), 0.0, 1.0);
  };
  std::vector<std::vector<Point>> pieces(1);
  PerRole<Index> place;
  place[vertical_] = line;
  for (Index column = 0; column < columns; ++column) {
    place[horizontal_] = column;
    const Cell& cell = cells[place];
    const double left = panel.left + static_cast<double>(column) * column_width;
    if (cell.missing > 0) {
      const double height = cell.empty() ? panel.height : 4;
      const double first = std::floor(left);
      canvas.fill(Area{first, panel.bottom() - height, std::ceil(left + column_width) - first, height}, missing_colour);
    }
    if (cell.empty()) {
      pieces.emplace_back();
      continue;
    }
    // A column is entered by its nearer extreme and left by the other.
    std::vector<Point>& piece = pieces.back();
    std::array levels{level(cell.low), level(cell.high)};
    if (!piece.empty() && piece.back().y < (levels[0] + levels[1]) / 2) std::swap(levels[0], levels[1]);
    piece.push_back({left + column_width / 2, levels[0]});
    if (levels[1] != levels[0]) piece.push_back({left + column_width / 2, levels[1]});
  }
  for (const std::vector<Point>& piece : pieces) canvas.stroke(piece, line_colour);
}

}  // namespace framepipe::plot
