// What is known about a recording apart from its samples.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/shape.hpp"
#include "base/type.hpp"

namespace framepipe {

struct Axis {
  Index size = 1;
  double start = 0;
  std::optional<double> step;       ///< Absent when unknown or uneven.
  std::string unit;                 ///< "s", "m", "Hz", "1/m", or empty when unknown.
  std::vector<double> coordinates;  ///< One per point on an uneven axis, else empty.

  double coordinate(Index point) const {
    return coordinates.empty() ? start + static_cast<double>(point) * step.value_or(1)
                               : coordinates[static_cast<std::size_t>(point)];
  }
  bool operator==(const Axis&) const = default;
};

/// One dimension of the array in a file.
struct Dimension {
  Role role = Role::sample;
  Index size = 1;
  bool operator==(const Dimension&) const = default;
};

struct Signal {
  PerRole<Axis> axes;
  Type type;
  /// The dimensions of a plain output, slowest first. Only `frame` may repeat; a role of length 1 may be absent.
  std::vector<Dimension> dimensions;
  std::optional<std::int64_t> start_time;  ///< Nanoseconds since 1970, UTC: the instant of sample coordinate 0.
  std::string unit;
  std::optional<double> carrier;  ///< Hz by which the data has been shifted down.
  /// What an ultrasound format knows, under the names of `beamform`'s options: elements, angles, delays, sound_speed.
  std::map<std::string, std::vector<double>> geometry;
  /// The resolved config of each run so far, oldest first, as YAML text.
  std::vector<std::string> history;

  Shape shape() const { return {axes.frame.size, axes.vector.size, axes.sample.size}; }

  /// The memory order of blocks read from or written to a file: absent roles, then the others by their last dimension.
  Order order() const;

  /// Changes an axis's length and keeps `dimensions` true. An absent role that grows becomes the first dimension.
  void resize(Role role, Index size);
};

}  // namespace framepipe
