// Maps the three roles onto the dimensions of a stored array.
#pragma once

#include <string>
#include <vector>

#include "base/view.hpp"
#include "io/array/slab.hpp"
#include "io/input.hpp"

namespace framepipe {

constexpr StoredRole stored_role(Role role) { return static_cast<StoredRole>(role); }

/// "sample,vector", and back. Unknown names give an empty list.
std::string axes_text(const std::vector<StoredRole>& axes);
std::vector<StoredRole> parse_axes(const std::string& text);

/// The last dimension is `sample`, the one before it `vector`, and the rest `frame`.
std::vector<StoredRole> default_axes(std::size_t rank);

struct ArrayLayout {
  std::vector<StoredRole> axes;
  std::vector<Range> used;  ///< The part of each dimension that belongs to the signal.

  ArrayLayout() = default;
  ArrayLayout(std::vector<StoredRole> roles, const Dims& dims);
  /// A single value, which has no dimensions, is stored as one sample.
  explicit ArrayLayout(std::vector<Dimension> dimensions);

  /// The dimensions that have `role`, slowest first.
  std::vector<std::size_t> dimensions_of(StoredRole role) const;

  Dims dims() const;
  Shape shape() const;

  /// The value of `Signal::dimensions`.
  std::vector<Dimension> signal_dimensions() const;

  /// The smallest box, in roles, that holds a whole stored chunk.
  Shape chunk_shape(const Dims& chunk) const;

  /// Slabs that together hold each value of `view` once. More than one only where a role has several dimensions.
  std::vector<Slab> slabs(const View& view) const;
};

}  // namespace framepipe
