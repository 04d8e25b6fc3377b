// Arrays whose values lie in other arrays: the parts that a virtual dataset is made of.
#pragma once

#include <optional>

#include "io/array/unwritten.hpp"
#include "io/hdf5/storage/selection.hpp"

namespace framepipe {

using SharedReader = std::shared_ptr<const ArrayReader>;

/// Points of a source that fill points of the array. All stripes have blocks of 1, and those of more than one point
/// correspond in order.
struct MappedPart {
  Pattern target;
  Pattern source;
  SharedReader reader;
};

/// Adds mappings for two selections with equally many points. Those of `target` lie in an array of `dims`.
void add_mappings(const Selection& target, const Dims& dims, const Selection& source, SharedReader reader,
                  std::vector<MappedPart>& mappings, const hdf5::Node& blamed);

/// What no mapping fills is `fill`, or missing without one. Of mappings that overlap, the last counts.
ReaderPointer map_arrays(const Dims& dims, Type type, std::vector<MappedPart> mappings,
                         const std::optional<Item>& fill);

/// The same numbers in another type.
SharedReader convert_array(SharedReader source, Scalar scalar);

/// The values in `runs` of the flattened source, one after the other, as an array of `dims`.
SharedReader gather_array(SharedReader source, std::vector<Range> runs, const Dims& dims);

}  // namespace framepipe
