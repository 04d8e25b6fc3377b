// What is known about a recording apart from its samples.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/coordinates.hpp"
#include "base/geometry.hpp"
#include "base/shape.hpp"
#include "base/type.hpp"

namespace framepipe {

/// Where an even axis resumes after a gap, or after an overlap.
struct Break {
  Index point = 0;        ///< The first after the gap.
  double coordinate = 0;  ///< Of that point.
  bool operator==(const Break&) const = default;
};

struct Axis {
  Index size = 1;
  double start = 0;
  std::optional<double> step;  ///< Absent when unknown or uneven.
  std::string unit;            ///< "s", "m", "Hz", "1/m", a file's word for another, or empty when unknown.
  Coordinates coordinates;     ///< One per point on an uneven axis, else empty.
  std::vector<Break> breaks;   ///< By rising point, from 1 on. Only a `sample` axis with a step has any.
  /// A stage has made new points, or chosen ones that the coordinates do not name.
  bool regridded = false;

  double coordinate(Index point) const;

  /// The runs of points between the breaks.
  std::vector<Range> stretches() const;

  /// The axis of some of the points, which keep their coordinates.
  Axis part(Range points) const;

  /// Replaces listed coordinates by a step, if they have a unit and are evenly spaced.
  void unlist_if_even();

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
  /// How far a sample's stated coordinate may lie from the expected one without a gap. Absent: half a step.
  std::optional<double> clock_tolerance;
  /// What each vector of a file is, such as an electrode's id or a channel's label. Empty if the file does not tell.
  /// It describes the input only: stages do not keep it up to date.
  std::vector<std::string> vector_ids;
  std::string unit;
  bool same_quantity = true;      ///< Whether the values still are what the input calls them, but for a gain.
  std::optional<double> carrier;  ///< Hz by which the data has been shifted down.
  Geometry geometry;
  /// After a transform of whole vectors: the sample coordinate that was their middle. Pictures draw a frame there.
  std::optional<double> frame_centre;
  /// Whether a stage has given the points other coordinates, which then do not tell which of the file's points each is.
  PerRole<bool> relabelled;
  bool lagged = false;  ///< Whether the sample axis is the lag of a correlation.
  Index stacked = 0;    ///< How many frames a stage has averaged, if it took all that there were.
  /// The resolved config of each run so far, oldest first, as YAML text.
  std::vector<std::string> history;

  Shape shape() const { return {axes.frame.size, axes.vector.size, axes.sample.size}; }

  /// For a stage whose result is another quantity than its input, such as a derivative or a ratio.
  void change_quantity(const std::string& new_unit = "") {
    unit = new_unit;
    same_quantity = false;
  }

  /// The memory order of blocks read from or written to a file: absent roles, then the others by their last dimension.
  Order order() const;

  /// Changes an axis's length and keeps `dimensions` true. An absent role that grows becomes the first dimension.
  void resize(Role role, Index size);

  bool operator==(const Signal&) const = default;
};

}  // namespace framepipe
