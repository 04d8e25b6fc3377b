#include "kernels/beamform/imaging.hpp"

#include <algorithm>
#include <cmath>

#include "base/acquisition.hpp"

namespace framepipe::beams {
namespace {

/// From anywhere in one box to anywhere in the other.
Interval distances(const Bounds& a, const Bounds& b) {
  Point nearest;
  Point farthest;
  for (const auto axis : {&Point::x, &Point::y, &Point::z}) {
    nearest.*axis = std::max({0.0, a.low.*axis - b.high.*axis, b.low.*axis - a.high.*axis});
    farthest.*axis = std::max(a.high.*axis - b.low.*axis, b.high.*axis - a.low.*axis);
  }
  return {length_of(nearest), length_of(farthest)};
}

Interval plane_ways(const Point& direction, const Bounds& pixels) {
  Interval ways;
  for (const auto axis : {&Point::x, &Point::y, &Point::z}) {
    const auto [low, high] = std::minmax({direction.*axis * pixels.low.*axis, direction.*axis * pixels.high.*axis});
    ways = {ways.low + low, ways.high + high};
  }
  return ways;
}

Interval fired_ways(const Imaging& imaging, Index row, const Bounds& pixels) {
  Interval ways{INFINITY, INFINITY};
  const double* time = &imaging.firing_times[static_cast<std::size_t>(row) * imaging.emitters.size()];
  for (const Point& emitter : imaging.emitters) {
    const double lead = *time++;
    if (lead >= never_fires) continue;
    const auto [near, far] = distances(pixels, {emitter, emitter});
    ways = {std::min(ways.low, lead * imaging.sound_speed + near),
            std::min(ways.high, lead * imaging.sound_speed + far)};
  }
  return ways;
}

/// How far the wave has gone since time 0 when it reaches a pixel.
Interval outward_ways(const Imaging& imaging, const Wave& wave, const Bounds& pixels, const Interval& to_probe) {
  if (wave.front == Front::plane) return plane_ways(wave.point, pixels);
  if (wave.front == Front::fired) return fired_ways(imaging, wave.firing_row, pixels);
  if (wave.front == Front::element) return to_probe;
  const auto [near, far] = distances(pixels, {wave.point, wave.point});
  const double lead = length_of(wave.point);
  if (wave.front == Front::diverging) return {near - lead, far - lead};
  return {pixels.low.z > wave.point.z ? lead + near : lead - far,
          pixels.high.z < wave.point.z ? lead - near : lead + far};
}

}  // namespace

double length_of(Point point) { return std::hypot(point.x, point.y, point.z); }

Bounds bounds_of(const std::vector<Point>& points) {
  Bounds bounds{points.front(), points.front()};
  for (const Point& point : points) {
    for (const auto axis : {&Point::x, &Point::y, &Point::z}) {
      bounds.low.*axis = std::min(bounds.low.*axis, point.*axis);
      bounds.high.*axis = std::max(bounds.high.*axis, point.*axis);
    }
  }
  return bounds;
}

Bounds bounds_of_pixels(const Imaging& imaging) {
  return bounds_of({{imaging.x.front(), imaging.y.front(), imaging.z.front()},
                    {imaging.x.back(), imaging.y.back(), imaging.z.back()}});
}

Interval echo_times(const Imaging& imaging) {
  const Bounds pixels = bounds_of_pixels(imaging);
  const Interval back = distances(pixels, bounds_of(imaging.elements));
  Interval times{INFINITY, -INFINITY};
  for (const Wave& wave : imaging.waves) {
    const Interval out = outward_ways(imaging, wave, pixels, back);
    times.low = std::min(times.low, (out.low + back.low) / imaging.sound_speed + wave.delay);
    times.high = std::max(times.high, (out.high + back.high) / imaging.sound_speed + wave.delay);
  }
  return times;
}

}  // namespace framepipe::beams
