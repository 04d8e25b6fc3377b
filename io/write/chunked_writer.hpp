// Arrays that are written in chunks of one shape. They are put together and compressed on all cores.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "io/array/bytes.hpp"
#include "io/array/layout.hpp"
#include "io/output.hpp"
#include "io/write/array_writer.hpp"

namespace framepipe {

/// The extents of a block in the stored dimensions. A repeated role fills its fastest dimensions first.
Dims block_dims(const ArrayLayout& layout, Shape block);

/// A chunk of at most `values` that fits writes of the shape `block`.
Dims choose_chunk(const Dims& dims, const Dims& block, Index values);

/// Shuffled, then a stream of zlib or zstd.
Buffer encode_chunk(Compression compression, const std::byte* chunk, Index bytes, Index item_bytes);

class ChunkedWriter : public ArrayWriter {
 public:
  /// Every byte of a chunk beyond the array is `padding`.
  ChunkedWriter(const Slab& array, Dims chunk, unsigned char padding)
      : array_(array), chunk_(std::move(chunk)), padding_(padding) {}

  void write(const Slab& from) final;

 protected:
  /// Takes each whole chunk once, dense. Several threads may call at once.
  virtual void store(const Slab& chunk) const = 0;

 private:
  /// A chunk that several writes fill.
  struct Partial {
    Buffer content;
    std::atomic<Index> missing{1};
  };

  std::shared_ptr<Partial> partial_for(const Slab& chunk);

  Slab array_;
  Dims chunk_;
  unsigned char padding_;
  std::mutex mutex_;
  std::map<Index, std::shared_ptr<Partial>> partials_;
};

}  // namespace framepipe
