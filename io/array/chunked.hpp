// Arrays that are stored in chunks of one shape. Reading and decoding run on all cores.
#pragma once

#include "io/array/reader.hpp"

namespace framepipe {

class ChunkedReader : public ArrayReader {
 public:
  ChunkedReader(ArrayFacts facts, ChunkCache& cache);

  void read(const Slab& into) const final;

 protected:
  /// Fills a whole chunk, which is dense and may reach beyond the array.
  virtual void decode(const Slab& chunk) const = 0;

  /// Fills `part` of the box `chunk`. What is decoded and not used yet goes to the cache.
  virtual void read_part(const Slab& chunk, const Slab& part) const;

  /// The values of a chunk that lie inside the array.
  Slab inside(const Slab& chunk) const;

 private:
  void read_chunks(const Slab& into, bool on_this_thread = false) const;

  Slab array_;
  ChunkCache& cache_;
};

}  // namespace framepipe
