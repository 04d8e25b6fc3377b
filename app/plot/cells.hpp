// A plane of a recording, shrunk to at most one cell per pixel. Each cell keeps its extremes, so no peak is lost.
#pragma once

#include <limits>
#include <vector>

#include "io/stream.hpp"

namespace framepipe::plot {

struct Cell {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
  Index missing = 0;

  /// Whether all of its values are missing.
  bool empty() const { return low > high; }
  void merge(const Cell& other);
};

class Cells {
 public:
  /// Groups the points of `box` so that at most `most` cells lie along each role.
  Cells(const Box& box, const Shape& most);

  const Box& box() const { return box_; }
  /// The points in a cell. The last one along a role may have fewer.
  const Shape& group() const { return group_; }
  const Shape& shape() const { return shape_; }
  const std::vector<Cell>& all() const { return cells_; }

  Cell& operator[](const PerRole<Index>& place) { return cells_[offset(place)]; }
  const Cell& operator[](const PerRole<Index>& place) const { return cells_[offset(place)]; }

  /// All cells merged.
  Cell total() const;
  /// One of the box's frames, each of which must have cells of its own.
  Cells frame(Index frame) const;

 private:
  std::size_t offset(const PerRole<Index>& place) const {
    return static_cast<std::size_t>((place.frame * shape_.vector + place.vector) * shape_.sample + place.sample);
  }

  Box box_;
  Shape group_;
  Shape shape_;
  std::vector<Cell> cells_;
};

/// Fills `cells` with the calibrated values of their box, or the magnitudes of complex ones. `memory` bounds the
/// buffers for reading; 0 leaves that to the engine.
void read_cells(Source& source, Index memory, Cells& cells);

}  // namespace framepipe::plot
