// Stores the boxes of a new array, from many threads.
#pragma once

#include <memory>

#include "io/array/slab.hpp"
#include "io/posix.hpp"

namespace framepipe {

class ArrayWriter {
 public:
  virtual ~ArrayWriter() = default;

  /// Each value comes once. Several threads may call at once.
  virtual void write(const Slab& from) = 0;
};

/// For a dense `array` that begins at `offset` in a file. With `sync`, the disk is started on what is complete.
std::unique_ptr<ArrayWriter> plain_writer(OpenFile file, bool sync, Index offset, const Slab& array);

}  // namespace framepipe
