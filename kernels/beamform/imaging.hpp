// What delay-and-sum needs to know of a recording and its images, in metres, seconds and radians.
#pragma once

#include <cstdint>
#include <vector>

#include "base/shape.hpp"

namespace framepipe::beams {

struct Point {
  double x = 0;
  double y = 0;
  double z = 0;

  friend FRAMEPIPE_HD Point operator-(Point a, Point b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
  friend FRAMEPIPE_HD Point operator*(Point a, double b) { return {a.x * b, a.y * b, a.z * b}; }
  friend FRAMEPIPE_HD double dot(Point a, Point b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
  bool operator==(const Point&) const = default;
};

double length_of(Point point);

enum class Front : std::uint8_t {
  plane,
  diverging,
  focused,
  fired,    ///< The earliest of the emitters' wavelets.
  element,  ///< From the transmitter of each vector.
};

struct Wave {
  Front front = Front::plane;
  Point point;           ///< A plane wave's direction of travel, which is 0 if none was sent. Or the source.
  double direction = 0;  ///< A focused beam's angle from z.
  Index firing_row = 0;
  double delay = 0;
};

struct Imaging {
  std::vector<double> x;  ///< The pixels.
  std::vector<double> y;
  std::vector<double> z;

  std::vector<Point> elements;  ///< In any order. One per vector, unless there are pairs.
  std::vector<Point> normals;   ///< Of length 1. Empty if all face +z.
  double f_number = 0;
  bool hann = false;

  std::vector<Wave> waves;          ///< The frames take them in turn.
  std::vector<Index> transmitters;  ///< For `Front::element`, which is then the only wave: one of each per vector.
  std::vector<Index> receivers;
  std::vector<Point> emitters;
  std::vector<double> firing_times;  ///< Rows of one per emitter. Silent ones have `never_fires`.
  double transmit_f_number = 0;
  double beam_width = 0;
  bool compound = true;

  double sound_speed = 0;
  double carrier = 0;
  double sample_start = 0;
  double sample_step = 0;
};

struct Interval {
  double low = 0;
  double high = 0;
};

/// The box around some points.
struct Bounds {
  Point low;
  Point high;
};
Bounds bounds_of(const std::vector<Point>& points);
Bounds bounds_of_pixels(const Imaging& imaging);

/// Bounds on the times at which any element hears any pixel.
Interval echo_times(const Imaging& imaging);

/// By how many samples one element's way to a pixel may exceed another's.
inline constexpr Index longest_detour = Index{1} << 20;

}  // namespace framepipe::beams
