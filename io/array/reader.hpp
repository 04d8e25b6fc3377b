// Reads boxes of a stored array, whichever way HDF5 holds it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/type.hpp"
#include "io/array/chunk_cache.hpp"
#include "io/array/slab.hpp"
#include "io/hdf5/node.hpp"
#include "io/hdf5/trail.hpp"
#include "io/hdf5/types.hpp"
#include "io/posix.hpp"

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

inline FileStamp state_of(const auto& file) { return stamp_of(file); }

/// What the readers of one recording share. It must outlive them.
class ReadContext {
 public:
  ChunkCache cache;
  std::vector<std::string> notes;
  int virtual_depth = 0;

  /// Keeps the file of `node` open. The first is the recording's own; a later one, and the links to it, go on the
  /// trail.
  void watch(const hdf5::Node& node);

  /// Watches the files of a trail that was laid while the recording was opened. Throws if that met a broken link,
  /// unless the link is to time stamps and `times_given`.
  void watch(const hdf5::Trail& trail, bool times_given);

  /// Those that are watched, besides the recording's own.
  std::vector<std::string> other_files() const;

  /// HDF5 reads a file that was cut short as zeros, so this must follow the last read.
  void check_unchanged() const;

 private:
  std::map<std::uint64_t, hdf5::Node> holders_;
  OpenFile own_file_;
  FileStamp own_state_;
  std::map<std::string, FileStamp> other_files_;
};

/// Throws if `dataset` holds no numbers, or if some of its storage is missing.
ReaderPointer open_array(const hdf5::Node& dataset, ReadContext& context);

// The kinds of storage that `open_array` chooses from.
ReaderPointer open_chunked(const hdf5::Node& dataset, const hdf5::StoredType& type, ReadContext& context);
ReaderPointer open_virtual(const hdf5::Node& dataset, const hdf5::StoredType& type, ReadContext& context);
ReaderPointer open_ragged(const hdf5::Node& dataset, const hdf5::StoredType& type);

/// Arrays of one type, along a new first dimension. They may differ in the length of their last dimension.
ReaderPointer stack_arrays(std::vector<ReaderPointer> members);

/// Two real arrays of one type and shape as the parts of a complex one.
ReaderPointer pair_arrays(ReaderPointer real, ReaderPointer imaginary);

/// Reads from a dense `array` that begins at `offset` in a file.
void read_plain(const OpenFile& file, Index offset, const Slab& array, const Swaps& swaps, const Slab& into);

/// One call of H5Dread, under the library's lock.
void read_through_library(const hdf5::Node& dataset, const hdf5::StoredType& type, const Slab& into);

}  // namespace framepipe
