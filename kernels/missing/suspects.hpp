// Which vectors of a block may hold missing values. The others take the paths for clean data.
#pragma once

#include <limits>
#include <vector>

#include "base/shape.hpp"

namespace framepipe {

class Suspects {
 public:
  static Suspects all() { return Suspects({0, std::numeric_limits<Index>::max()}); }

  Suspects() = default;
  explicit Suspects(Range vectors) { add(vectors); }

  void add(Range vectors);
  void add(const Suspects& others);

  bool any() const { return !ranges_.empty(); }
  Index size() const;
  /// Rising, and apart from each other.
  const std::vector<Range>& ranges() const { return ranges_; }
  /// From the first to the last.
  Range span() const { return any() ? Range{ranges_.front().begin, ranges_.back().end} : Range{}; }

  Suspects within(Range vectors) const;
  /// With the nearest ranges joined until at most `most` are left.
  Suspects coarsened(std::size_t most) const;

  bool operator==(const Suspects&) const = default;

 private:
  std::vector<Range> ranges_;
};

}  // namespace framepipe
