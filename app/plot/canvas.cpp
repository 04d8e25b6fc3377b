#include "app/plot/canvas.hpp"

#include <cairo.h>

#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "base/text.hpp"

namespace framepipe::plot {
namespace {

using Surface = std::unique_ptr<cairo_surface_t, decltype(&cairo_surface_destroy)>;
using Pen = std::unique_ptr<cairo_t, decltype(&cairo_destroy)>;

void check(cairo_status_t status) {
  if (status == CAIRO_STATUS_SUCCESS) return;
  throw RunError(std::string("cannot draw the picture: ") + cairo_status_to_string(status));
}

void set_colour(cairo_t* pen, Colour colour) {
  const auto part = [colour](unsigned shift) { return (colour >> shift & 0xffU) / 255.0; };
  cairo_set_source_rgb(pen, part(16), part(8), part(0));
}

void set_font(cairo_t* pen, const TextStyle& style) {
  cairo_select_font_face(pen, "DejaVu Sans", CAIRO_FONT_SLANT_NORMAL,
                         style.bold ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
  cairo_set_font_size(pen, style.size);
}

void trace(cairo_t* pen, const std::vector<Point>& points) {
  cairo_new_path(pen);
  for (const Point& point : points) cairo_line_to(pen, point.x, point.y);
}

}  // namespace

/// Cairo keeps a pen's first error and ignores later calls, so one check at the end covers them all.
struct Canvas::Handles {
  Handles(int width, int height)
      : surface(cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height), cairo_surface_destroy),
        pen(cairo_create(surface.get()), cairo_destroy) {}

  Surface surface;
  Pen pen;
};

Canvas::Canvas(int width, int height) : handles_(std::make_unique<Handles>(width, height)) {
  cairo_t* pen = handles_->pen.get();
  set_colour(pen, 0xffffff);
  cairo_paint(pen);
  cairo_set_line_width(pen, 1);
  cairo_set_line_join(pen, CAIRO_LINE_JOIN_BEVEL);
  // A screen's own colour fringes do not belong in a file.
  const std::unique_ptr<cairo_font_options_t, decltype(&cairo_font_options_destroy)> options(
      cairo_font_options_create(), cairo_font_options_destroy);
  cairo_font_options_set_antialias(options.get(), CAIRO_ANTIALIAS_GRAY);
  cairo_set_font_options(pen, options.get());
}

Canvas::~Canvas() = default;

void Canvas::fill(const Area& area, Colour colour) {
  fill({{area.left, area.top}, {area.right(), area.top}, {area.right(), area.bottom()}, {area.left, area.bottom()}},
       colour);
}

void Canvas::fill(const std::vector<Point>& corners, Colour colour) {
  cairo_t* pen = handles_->pen.get();
  set_colour(pen, colour);
  trace(pen, corners);
  cairo_fill(pen);
}

void Canvas::stroke(const std::vector<Point>& points, Colour colour) {
  if (points.size() == 1) return fill(Area{points[0].x - 1.5, points[0].y - 1.5, 3, 3}, colour);
  cairo_t* pen = handles_->pen.get();
  set_colour(pen, colour);
  trace(pen, points);
  cairo_stroke(pen);
}

void Canvas::outline(const Area& area) {
  cairo_t* pen = handles_->pen.get();
  set_colour(pen, ink);
  cairo_new_path(pen);
  cairo_rectangle(pen, area.left - 0.5, area.top - 0.5, area.width + 1, area.height + 1);
  cairo_stroke(pen);
}

void Canvas::paste(const Area& area, std::vector<Colour> pixels) {
  cairo_t* pen = handles_->pen.get();
  const auto width = static_cast<int>(area.width);
  const Surface image(
      cairo_image_surface_create_for_data(reinterpret_cast<unsigned char*>(pixels.data()), CAIRO_FORMAT_RGB24, width,
                                          static_cast<int>(area.height), width * static_cast<int>(sizeof(Colour))),
      cairo_surface_destroy);
  cairo_save(pen);
  cairo_set_source_surface(pen, image.get(), area.left, area.top);
  cairo_paint(pen);
  cairo_restore(pen);
}

void Canvas::write(const std::string& text, Point point, const TextStyle& style) {
  constexpr double half_a_digit = 0.36;
  const double width = width_of(text, style);
  cairo_t* pen = handles_->pen.get();
  cairo_save(pen);
  set_colour(pen, ink);
  cairo_translate(pen, std::round(point.x), std::round(point.y));
  if (style.upright) cairo_rotate(pen, -std::numbers::pi / 2);
  cairo_move_to(pen, std::round(-style.anchor * width), std::round(half_a_digit * style.size));
  cairo_show_text(pen, printable(text).c_str());
  cairo_restore(pen);
}

double Canvas::width_of(const std::string& text, const TextStyle& style) {
  cairo_t* pen = handles_->pen.get();
  set_font(pen, style);
  cairo_text_extents_t extents{};
  cairo_text_extents(pen, printable(text).c_str(), &extents);
  return extents.x_advance;
}

int Canvas::width() const { return cairo_image_surface_get_width(handles_->surface.get()); }

int Canvas::height() const { return cairo_image_surface_get_height(handles_->surface.get()); }

std::span<const Colour> Canvas::pixels() {
  check(cairo_status(handles_->pen.get()));
  cairo_surface_flush(handles_->surface.get());
  return {reinterpret_cast<const Colour*>(cairo_image_surface_get_data(handles_->surface.get())),
          static_cast<std::size_t>(width()) * static_cast<std::size_t>(height())};
}

std::vector<std::byte> Canvas::png() {
  check(cairo_status(handles_->pen.get()));
  const auto append = [](void* target, const unsigned char* data, unsigned length) noexcept {
    auto& bytes = *static_cast<std::vector<std::byte>*>(target);
    const auto* first = reinterpret_cast<const std::byte*>(data);
    try {
      bytes.insert(bytes.end(), first, first + length);
    } catch (const std::bad_alloc&) {
      return CAIRO_STATUS_NO_MEMORY;
    }
    return CAIRO_STATUS_SUCCESS;
  };
  std::vector<std::byte> file;
  check(cairo_surface_write_to_png_stream(handles_->surface.get(), append, &file));
  return file;
}

}  // namespace framepipe::plot

#ifdef __SANITIZE_THREAD__
// Cairo's built-in font takes two of Cairo's locks in either order. That is safe, since one picture is drawn at a time.
extern "C" const char* __tsan_default_suppressions() { return "deadlock:libcairo\n"; }
#endif
