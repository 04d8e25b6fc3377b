// What a reader found out about its samples. The setters record claims, and `settle` compares them.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/coding.hpp"
#include "base/signal.hpp"
#include "io/array/layout.hpp"
#include "io/claims/claim.hpp"
#include "io/claims/series.hpp"
#include "io/input.hpp"

namespace framepipe::claims {

/// A number that a file may hold, and where.
struct Fact {
  std::optional<double> value;
  std::string origin;
  std::optional<std::string> unit;  ///< Absent: the one that the setter expects.
  Standing standing = Standing::stated;

  Fact times(double factor) const;
  Fact times(const Fact& other) const;

  /// In the unit that `text` names. An unknown one stays as it is written, and an empty one changes nothing.
  Fact in(const std::string& text) const;

  Fact supporting() const { return {value, origin, unit, Standing::supporting}; }
  Fact fallback() const { return {value, origin, unit, Standing::fallback}; }
};

/// Whether `text` is one of the ways in which files write that they have no value.
bool is_placeholder(const std::string& text);

/// "sample_step", for `what` = "step".
std::string key_of(Role role, const char* what);

/// That of a bare number: seconds, or metres for `vector`.
std::string usual_unit(Role role);

/// Each `set_` ignores a value that is absent or impossible. Of claims that agree, the first gives the digits.
class Description {
 public:
  /// `config` must outlive this.
  Description(Dims dimensions, Index members, const InputOptions& config)
      : dims(std::move(dimensions)), stacked(members), config_(&config) {}

  Dims dims;      ///< Of one dataset.
  Index stacked;  ///< How many a `*` stacks.

  std::string imaginary;         ///< A second dataset that holds the imaginary parts.
  std::vector<StoredRole> axes;  ///< By the claims so far. Empty: the default.
  std::array<Index, 2> trim{};
  bool is_unsigned = false;  ///< Whether a signed type holds unsigned numbers.
  Signal signal;             ///< `settle` adds the axes and the start time. Sizes and type are ignored.
  Decoding decoding;
  Claims claims;
  std::vector<std::string> notes;

  const InputOptions& config() const { return *config_; }

  // The order of the dimensions. State it before anything that depends on it.

  /// The format's own order, which holds unless the file shows another. Ignored unless it has one role per dimension.
  void set_axes(const std::vector<StoredRole>& roles);
  void set_axes(const std::vector<StoredRole>& roles, const std::string& origin, Standing standing = Standing::stated);

  /// Time first and channels second, or only time.
  void set_time_major();

  /// From the names of the dimensions: time is `sample`, and the last of the others `vector`.
  void set_named_axes(const std::vector<std::string>& names, const std::string& origin);

  /// The number of points along a role. It shows the order if just one dimension has that many.
  void set_length(Role role, const Fact& length);

  /// The number of points along a role, by the axes and the trim so far.
  Index size(Role role) const;

  /// The dimension that has a role; nothing if none or several have.
  std::optional<std::size_t> only_dimension(Role role) const;

  // Coordinates. Without a unit they are in seconds, or metres for `vector`.

  void set_step(Role role, const Fact& step);
  void set_rate(Role role, const Fact& rate);
  void set_start(Role role, const Fact& start);
  void set_coordinates(Role role, const Series& coordinates);

  /// The step between vectors that the positions of the first and the last imply. It only counts where none is stated,
  /// since files that were cut often keep their old ends.
  Fact spacing(const Fact& first, const Fact& last) const;

  /// Time stamps of the samples, whose number also shows the order.
  void set_stamps(const Series& stamps);

  /// Where the samples resume, by a table of segments. Those within the tolerance of the step are no breaks.
  void set_segments(std::vector<Break> segments, const std::string& origin);

  /// The instrument's default for `input.tolerance`.
  void set_tolerance(const Fact& seconds);

  /// For an axis that needs no comparing. A `*` in the origin stands for "step" and "start".
  void set_axis(Role role, Axis axis, const std::string& origin);

  void set_start_time(std::optional<std::int64_t> nanoseconds, const std::string& origin,
                      Standing standing = Standing::stated);
  void set_start_time(const Fact& seconds_since_1970);

  /// The instant of the last sample. It supports a rate or a start time.
  void set_end_time(std::optional<std::int64_t> nanoseconds, const std::string& origin);

  // For these the first claim wins.

  void set_unit(const std::string& unit, const std::string& origin);
  void set_geometry(const std::string& name, std::vector<double> values, const std::string& origin);
  void set_carrier(const Fact& carrier);

  /// Each list has one number, or one per vector. A scale of 0 stands for no calibration.
  void set_calibration(std::vector<double> scale, std::vector<double> offset, const std::string& origin);

  /// A stored number that stands for a missing value.
  void add_marker(double marker, const std::string& origin);

  /// Compares the claims on a number that the reader itself needs. They agree within a share of their size.
  std::optional<double> choose(const std::string& key, std::vector<Fact> facts, double share);

  /// Gives the verdict on the order, the axes and the start time. Call it once, after all setters.
  void settle();

 private:
  struct OrderClaim {
    std::vector<StoredRole> roles;
    std::string origin;
    Standing standing;
  };
  struct TimeClaim {
    std::int64_t nanoseconds;
    std::string origin;
    Standing standing;
  };
  struct AxisClaims {
    std::vector<Fact> steps;
    std::vector<Fact> starts;
    std::vector<Series> series;
  };
  class Judge;

  ArrayLayout layout() const;
  std::optional<std::size_t> weigh_orders(Claims& into) const;

  const InputOptions* config_;
  std::vector<OrderClaim> orders_;
  PerRole<AxisClaims> said_;
  std::vector<Break> segments_;
  std::vector<TimeClaim> start_times_;
  std::optional<TimeClaim> end_time_;
};

/// Whether a dimension or variable of this name is time.
bool names_time(const std::string& name);

}  // namespace framepipe::claims
