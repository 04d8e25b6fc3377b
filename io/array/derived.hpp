// Arrays whose values are made from those of a stored one as they are read.
#pragma once

#include <functional>

#include "io/array/reader.hpp"

namespace framepipe {

using Derivation = std::function<void(const ArrayReader& stored, const Slab& into)>;

/// It has the shape of `stored`, and values of type `scalar` that `read` gives.
ReaderPointer derived_array(ReaderPointer stored, Scalar scalar, Derivation read);

/// The same numbers in a type that is at least as wide.
ReaderPointer widened_array(ReaderPointer stored, Scalar scalar);

/// The same array, for one that is slow to read in boxes that are narrow along its first dimension. Such boxes come
/// from whole chunks, which wait in `cache`.
ReaderPointer cached_array(ReaderPointer stored, Dims chunk, ChunkCache& cache);

/// Fills `into` on all cores, through dense pieces that stay in a core's cache.
void fill_by_pieces(const Slab& into, FunctionRef<void(const Slab& piece)> fill);

}  // namespace framepipe
