// Between the numbers that a file stores and the values that they stand for.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "base/shape.hpp"
#include "base/type.hpp"

namespace framepipe {

/// The stored numbers that stand for no value: the markers, and all outside the range.
struct MissingMarks {
  static constexpr double unbounded = std::numeric_limits<double>::infinity();

  std::vector<double> markers;
  double lowest = -unbounded;
  double highest = unbounded;

  bool any() const { return *this != MissingMarks{}; }
  bool operator==(const MissingMarks&) const = default;
};

/// How stored numbers become values: value = stored * scale + offset, unless missing.
struct Decoding {
  std::vector<double> scale;   ///< Empty, one number, or one per vector.
  std::vector<double> offset;  ///< Likewise.
  std::optional<double> fill;  ///< The stored number that marks a missing value.
  std::vector<Index> lengths;  ///< Empty, one per vector, or one per frame and vector. Later samples are missing.
  std::vector<double> other_markers;            ///< They act like `fill`.
  double valid_min = -MissingMarks::unbounded;  ///< Stored numbers below it are missing.
  double valid_max = MissingMarks::unbounded;   ///< And those above this.

  /// The markers and the range as the type holds them, without NaN or markers that add nothing.
  MissingMarks marks(Scalar stored) const;
  bool operator==(const Decoding&) const = default;
};

/// For files that keep unsigned numbers in a signed type: the type that reads the same bits so. Others stay.
Scalar as_unsigned(Scalar stored);

/// Likewise for one number of that type, such as a marker: -1 in int8 is 255.
double as_unsigned(Scalar stored, double number);

class RoundingGauge;

/// How values become stored numbers: value / scale, and for integers rounded half to even and saturated.
struct Encoding {
  Scalar scalar = Scalar::f32;
  double scale = 1;
  std::shared_ptr<RoundingGauge> gauge;  ///< If set, it is shown every value of a run.
};

}  // namespace framepipe
