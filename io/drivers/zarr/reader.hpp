// The chunks of a Zarr array, each a file.
#pragma once

#include "io/drivers/zarr/metadata.hpp"

namespace framepipe::zarr {

/// Throws RunError if the array has a codec that is not known.
ReaderPointer open_array(const Array& array, ChunkCache& cache);

/// Watches the chunks, and gives the number of those that are absent.
Index watch_chunks(const Array& array, WatchedFiles& files);

}  // namespace framepipe::zarr
