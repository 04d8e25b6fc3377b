// HDF5's selections, as plain numbers.
#pragma once

#include <vector>

#include "io/hdf5/node.hpp"

namespace framepipe {

/// Indices along one dimension: blocks of neighbours, which begin `stride` apart.
struct Stripe {
  Index start = 0;
  Index points = 1;
  Index stride = 1;
  Index block = 1;
  bool endless = false;  ///< Then `points` is not yet known.

  Index at(Index point) const { return start + point / block * stride + point % block; }
  Index end() const { return points == 0 ? 0 : at(points - 1) + 1; }
  bool evenly_spaced() const { return block == 1 || block == stride || points <= block; }

  /// How many points an endless stripe has below `size`.
  Index points_below(Index size) const;
};

/// The product of a stripe for each dimension.
using Pattern = std::vector<Stripe>;

/// Patterns that do not overlap; nearly always one. Points count in C order, whichever pattern they are in.
using Selection = std::vector<Pattern>;

Pattern whole_pattern(const Dims& dims);
Dims points_of(const Pattern& pattern);
Index count_points(const Selection& selection);

/// What `space` selects of an array of `dims`. The patterns may have another rank, or reach beyond it.
Selection read_selection(const hdf5::Handle& space, const Dims& dims, const hdf5::Node& blamed);

/// The stripe without an end, or null.
Stripe* endless_stripe(Selection& selection);

bool lies_within(const Selection& selection, const Dims& dims);

/// Refuses a virtual dataset that takes too many pieces to describe.
void require_few_pieces(double pieces, const hdf5::Node& blamed);

/// The selected points as runs of the flattened array, in order.
std::vector<Range> flat_runs(const Selection& selection, const Dims& dims, const hdf5::Node& blamed);

/// The first box of an array, in C order, that a run of the flattened array can be cut into.
Slab first_box(Range run, const Dims& dims, Index item_bytes);

}  // namespace framepipe
