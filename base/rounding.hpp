// Tells whether an output's type clips the values, or flattens those of any one vector.
#pragma once

#include <atomic>
#include <limits>
#include <string>
#include <vector>

#include "base/shape.hpp"
#include "base/type.hpp"

namespace framepipe {

/// Of some finite values.
struct Extremes {
  double lowest = std::numeric_limits<double>::infinity();
  double highest = -std::numeric_limits<double>::infinity();
  double error = 0;  ///< The most that storing changes one.
};

/// All members may be called from several threads.
class RoundingGauge {
 public:
  struct Setting {
    Shape shape;
    Scalar precision = Scalar::f32;  ///< Of the values.
    Scalar stored = Scalar::f32;
    double scale = 1;
    bool replaces_input = false;
  };
  explicit RoundingGauge(const Setting& setting);

  void add(Index vector, const Extremes& extremes);

  /// Throws RunError, with a scale or type that fits, if the values so far are clipped or flattened.
  void check() const;

 private:
  struct Record {
    std::atomic<double> lowest{Extremes{}.lowest};
    std::atomic<double> highest{Extremes{}.highest};
    std::atomic<double> error{0};
  };

  double spread_of(const Extremes& extremes) const;
  std::string remedy(const Extremes& all, double least_spread) const;

  Setting setting_;
  Index vectors_per_record_;
  std::vector<Record> records_;
};

}  // namespace framepipe
