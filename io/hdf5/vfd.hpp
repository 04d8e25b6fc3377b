// HDF5's POSIX file driver with four changes: it can tell where a chunk lies without reading it, it adds the files that
// it opens to the trail, it works on file systems without locks, and it keeps write errors from the library, which does
// not survive them.
#pragma once

#include <cstdint>
#include <optional>

#include "io/hdf5/node.hpp"
#include "io/posix.hpp"

namespace framepipe::hdf5 {

/// File access properties that choose this driver. Files reached through links inherit it.
Handle file_access();

/// The file that really holds `node`, valid while that stays open. Nothing if another driver opened it.
std::optional<OpenFile> file_holding(const Node& node);

/// That file's path, else the path of the file from which `node` was reached.
std::string path_holding(const Node& node);

struct ChunkPlace {
  Index offset = 0;  ///< From the first byte of the file.
  Index bytes = 0;
  std::uint32_t skipped_filters = 0;
};

/// Whether the chunk whose first element is `corner` was ever written.
bool has_chunk(const Node& dataset, const Dims& corner);

/// Finds the chunk whose first element is `corner`; nothing if it was never written or cannot be found.
/// HDF5's own queries scan the whole index on each call, and some give wrong answers.
std::optional<ChunkPlace> locate_chunk(const Node& dataset, const Dims& corner);

/// While one exists, the holder of the lock may open a file that has no name, as /proc/self/fd/N.
struct NamelessOpening {
  NamelessOpening();
  ~NamelessOpening();
  NamelessOpening(const NamelessOpening&) = delete;
  NamelessOpening& operator=(const NamelessOpening&) = delete;
};

/// The `errno` of the first write through `descriptor` that failed since the last call, or 0.
int take_write_error(int descriptor);

}  // namespace framepipe::hdf5
