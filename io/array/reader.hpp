// Reads boxes of a stored array, whichever container holds it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/type.hpp"
#include "io/array/chunk_cache.hpp"
#include "io/array/slab.hpp"
#include "io/posix.hpp"
#include "io/watched_files.hpp"

namespace framepipe {

struct ArrayFacts {
  Dims dims;
  Type type;
  Dims chunk;  ///< Empty if the array has no chunks.
  bool compressed = false;
  std::vector<Index> lengths;  ///< If the rows of the last dimension differ in length: one per row.
  bool incomplete = false;     ///< Some values may never have been written, and no fill value stands for them.
};

class ArrayReader;
using ReaderPointer = std::unique_ptr<const ArrayReader>;

class ArrayReader {
 public:
  explicit ArrayReader(ArrayFacts facts) : facts_(std::move(facts)) {}
  virtual ~ArrayReader() = default;

  const ArrayFacts& facts() const { return facts_; }

  /// Uses the thread pool. Several threads may call at once.
  virtual void read(const Slab& into) const = 0;

  /// An array with a byte for each stored number, which is not 0 where that is missing. This one must outlive it.
  virtual ReaderPointer mask() const;

 private:
  ArrayFacts facts_;
};

/// What the readers of one input share. It must outlive them.
struct ReadContext {
  ChunkCache cache;
  WatchedFiles files;
  std::vector<std::string> notes;
};

/// Values in C order that begin at `offset` in a file, which must stay open.
ReaderPointer plain_array(ArrayFacts facts, OpenFile file, Index offset, const Swaps& swaps = {});

/// Likewise with other bytes between the values, such as a header before each trace. `strides` are in bytes, one for
/// each dimension. Where bytes are swapped, they are multiples of the size of a value.
ReaderPointer strided_array(ArrayFacts facts, OpenFile file, Index offset, const Dims& strides,
                            const Swaps& swaps = {});

/// Arrays of one type, along a new first dimension. They may differ in the length of their last dimension.
ReaderPointer stack_arrays(std::vector<ReaderPointer> members);

/// Two real arrays of one type and shape as the parts of a complex one.
ReaderPointer pair_arrays(ReaderPointer real, ReaderPointer imaginary);

/// Small enough to stay in a core's cache between the read and a swap or copy.
inline constexpr Index plain_piece_bytes = Index{512} << 10;
/// Reading this many unwanted bytes costs about as much as one more system call.
inline constexpr Index plain_cheap_gap = 3072;

/// Reads from an `array` in C order that begins at `offset` in a file.
void read_plain(const OpenFile& file, Index offset, const Slab& array, const Swaps& swaps, const Slab& into);

}  // namespace framepipe
