// Where each vector lies, and which vectors are near each other.
//
// A `Geometry` holds this in lists of one value per vector: `position_x`, `position_y` and `position_z` in m (as many
// as are known), `group`, and `sampling_delay`, the seconds by which a probe's converter visits the vector late.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "base/signal.hpp"

namespace framepipe {

inline constexpr std::array position_lists{"position_x", "position_y", "position_z"};
inline constexpr const char* group_list = "group";
inline constexpr const char* delay_list = "sampling_delay";

/// For vectors that no longer lie where the old ones did.
void forget_positions(Geometry& geometry);

/// Each vector's group, counted from 0 in the order of first appearance. All are 0 unless the signal has groups.
std::vector<std::int32_t> groups_of(const Signal& signal);

/// A list of vectors for each vector, one after another.
struct Neighbourhoods {
  std::vector<Index> starts{0};  ///< Where each list begins in `vectors`, and where the last ends.
  std::vector<std::int32_t> vectors;

  Index size() const { return std::ssize(starts) - 1; }
  std::span<const std::int32_t> of(Index vector) const {
    const auto place = static_cast<std::size_t>(vector);
    return {vectors.data() + starts[place], vectors.data() + starts[place + 1]};
  }
  Index longest() const;
};

/// One vector's site, for kernels.
struct VectorSite {
  std::array<double, 3> position;
  double along;  ///< The coordinate in which the vectors spread most.
  std::int32_t group;
  std::int32_t vector;

  FRAMEPIPE_HD double distance_to(const VectorSite& other) const {
    double sum = 0;
    for (std::size_t c = 0; c < 3; ++c) sum += (position[c] - other.position[c]) * (position[c] - other.position[c]);
    return std::sqrt(sum);
  }
};

class Sites {
 public:
  /// The signal's positions, or else the coordinates of its vectors. Throws UsageError if it has neither in m.
  explicit Sites(const Signal& signal);

  Index size() const { return std::ssize(sites_); }
  const std::array<double, 3>& position(Index vector) const { return site(vector).position; }
  std::int32_t group(Index vector) const { return site(vector).group; }
  double distance(Index a, Index b) const { return site(a).distance_to(site(b)); }

  /// By group, and then by `along`, so that the vectors near each one lie in a run around it.
  std::vector<VectorSite> sorted() const;

  /// For each vector, in rising order, those of its group at a distance d with inner < d <= outer. A negative `inner`
  /// includes the vector itself. A distance that meets a limit but for rounding meets it. Throws UsageError for more
  /// than 2^26 pairs.
  Neighbourhoods within(double outer, double inner = -1) const;

 private:
  const VectorSite& site(Index vector) const { return sites_[static_cast<std::size_t>(vector)]; }

  std::vector<VectorSite> sites_;
};

}  // namespace framepipe
