// Boxes of stored arrays of any rank, and where their values lie in memory.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "base/shape.hpp"

namespace framepipe {

using Dims = std::vector<Index>;

Index product(const Dims& dims);

/// "2500 x 512".
std::string to_string(const Dims& dims);

inline constexpr std::size_t max_rank = 12;

/// The counterpart of `View` in a file's own dimensions. `data` points at the first value.
struct Slab {
  struct Extent {
    Range range;
    Index stride = 0;  ///< In bytes.
  };

  std::byte* data = nullptr;
  Index item_bytes = 1;
  std::size_t rank = 0;
  std::array<Extent, max_rank> extents{};

  Extent& operator[](std::size_t dimension) { return extents[dimension]; }
  const Extent& operator[](std::size_t dimension) const { return extents[dimension]; }

  Dims corner() const;
  Dims dims() const;
  Index values() const;
  Index bytes() const { return values() * item_bytes; }

  /// Whether the values follow each other in C order without gaps.
  bool dense() const;

  /// The same box, dense, in other memory.
  Slab packed(std::byte* memory) const;

  /// The bytes from this slab's first value to that of `part`, and from there to the end of `part`.
  Index offset_of(const Slab& part) const;
  Index span_of(const Slab& part) const;

  /// The box of `part` with this slab's strides, beginning at `memory`.
  Slab window(const Slab& part, std::byte* memory) const;

  /// Keeps what lies in `range` along one dimension.
  void narrow(std::size_t dimension, Range range);

  /// What lies at one index of the first dimension, without that dimension.
  Slab layer(Index index) const;

  /// The part of this slab that lies in the box of `other`.
  Slab within(const Slab& other) const;
};

/// A dense array that begins at index 0, or at `corner`.
Slab dense_slab(std::byte* data, Index item_bytes, const Dims& dims, const Dims& corner = {});

/// Copies the values that lie in both boxes. They may share memory only to close the gaps of an array in C order.
void copy_overlap(const Slab& from, const Slab& to);

/// Sets every value to the `item_bytes` at `item`, or to zero.
void fill_slab(const Slab& slab, const std::byte* item = nullptr);

/// The parts of a slab in the cells of a grid that begins at index 0, in C order.
class SlabGrid {
 public:
  SlabGrid(const Slab& slab, Dims cell);
  Index size() const { return product(counts_); }
  Slab operator[](Index number) const;

  /// The whole cell that holds a part, dense at `memory`.
  Slab cell_of(const Slab& part, std::byte* memory) const;

 private:
  Slab slab_;
  Dims cell_;
  Dims counts_;
};

/// Cuts `slab` into pieces that each lie within `span` bytes of the dense `array`, and skip at most `gap` at a time.
SlabGrid cut_by_storage(const Slab& slab, const Slab& array, Index span, Index gap);

}  // namespace framepipe
