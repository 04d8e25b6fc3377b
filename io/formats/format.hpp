// What a file format tells about its samples. Each format is one file here, and one line in formats.cpp.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/coding.hpp"
#include "base/signal.hpp"
#include "io/hdf5/node.hpp"
#include "io/recording.hpp"

namespace framepipe::formats {

using hdf5::Node;

/// A number that a file may hold, and where.
struct Fact {
  std::optional<double> value;
  std::string origin;

  Fact times(double factor) const { return {value ? std::optional(*value * factor) : value, origin}; }
  Fact times(const Fact& other) const;
};

/// An attribute of `node` or, without a name, its content.
Fact fact(const Node& node, const std::string& attribute = "");

/// "/path@attribute".
std::string origin_of(const Node& node, const std::string& attribute = "");

/// How far a coordinate may lie from the straight line, in steps, for its axis to count as even.
inline constexpr double clock_jitter = 0.5;
inline constexpr double rounding_only = 1e-3;

/// Each `set_` ignores a value that is absent or impossible, and keeps an earlier one. So list the best source first.
struct Description {
  // Given to the format.
  Dims dims;          ///< Of one dataset.
  Index stacked = 1;  ///< How many a `*` stacks.

  std::string imaginary;         ///< A second dataset that holds the imaginary parts.
  std::vector<StoredRole> axes;  ///< Empty: the default.
  std::array<Index, 2> trim{};
  Signal signal;  ///< Its sizes, type and dimensions are ignored.
  Decoding decoding;
  ValueLocation unit_place;  ///< Where a write-back must update the unit.
  std::map<std::string, std::string> origins;
  std::vector<std::string> notes;

  /// Ignored unless there is one role per dimension.
  void set_axes(const std::vector<StoredRole>& roles, const std::string& origin = "the format's definition");

  /// Time first and channels second, or only time.
  void set_time_major();

  /// From the names of the dimensions: time is `sample`, and the last of the others `vector`.
  void set_named_axes(const std::vector<std::string>& names, const std::string& origin);

  /// The unit is seconds, or metres for `vector`.
  void set_step(Role role, const Fact& step);
  void set_rate(Role role, const Fact& rate);
  void set_start(Role role, const Fact& start);

  /// From a dataset with one coordinate per point, which `factor` turns into `unit`.
  void set_coordinates(Role role, const Node& coordinates, double factor, const std::string& unit, double tolerance);

  /// From a dataset with the instant of each sample since 1970, in ticks of `tick` nanoseconds.
  void set_instants(const Node& instants, double tick);

  void set_start_time(std::optional<std::int64_t> nanoseconds, const std::string& origin);
  void set_start_time(const Node& node, const std::string& attribute = "");  ///< From ISO 8601 text.
  void set_start_time(const Fact& seconds_since_1970);

  void set_unit(const Node& node, const std::string& attribute = "");
  void set_unit(const std::string& unit, const std::string& origin);

  /// Each list has one number, or one per vector.
  void set_calibration(std::vector<double> scale, std::vector<double> offset, const std::string& origin);

  void set_geometry(const std::string& name, std::vector<double> values, const std::string& origin);
  void set_carrier(const Fact& carrier);

  /// The number of points along a role, once the axes and the trim are set.
  Index size(Role role) const;

  /// The dimension that has a role; nothing if none or several have.
  std::optional<std::size_t> only_dimension(Role role) const;
};

/// Splits at commas and blanks: the names of dimensions come as a list or as one text.
std::vector<std::string> words_of(const std::vector<std::string>& texts);

/// For "m", "km", "feet" and the like.
std::optional<double> metres_per(const std::string& unit);

/// The paths of those nodes that are datasets.
std::vector<std::string> dataset_paths(const std::vector<Node>& nodes);

class WriteBack;

struct Format {
  const char* name = "";
  /// The datasets that hold samples, the default first; none if the file is of another format. They may hold `*`.
  std::vector<std::string> (*find)(const Node& root) = nullptr;
  /// `samples` is one of those; for a stack, its first member.
  void (*describe)(const Node& root, const Node& samples, Description& found) = nullptr;
  /// For `layout: source`: resets the format's scale factors. Null if framepipe applies none.
  void (*write_scale)(WriteBack& file) = nullptr;
  /// For `layout: source`: brings rates, counts and coordinates up to date. Null if the shape cannot change.
  void (*write_axes)(WriteBack& file) = nullptr;
  /// For `layout: source`, once the values have another unit or are another quantity: renews what names them.
  void (*write_quantity)(WriteBack& file) = nullptr;
};

/// In the order in which they are tried.
const std::vector<const Format*>& all_formats();

}  // namespace framepipe::formats
