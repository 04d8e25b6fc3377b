// Turns a dataset into an ArrayReader, whichever way HDF5 stores it.
#pragma once

#include <map>
#include <optional>

#include "io/array/reader.hpp"
#include "io/array/unwritten.hpp"
#include "io/hdf5/node.hpp"
#include "io/hdf5/trail.hpp"
#include "io/hdf5/types.hpp"

namespace framepipe {

/// What the datasets of one input share. It must live while they are read.
class StorageContext {
 public:
  explicit StorageContext(ReadContext& context) : shared(context) {}

  ReadContext& shared;
  int virtual_depth = 0;

  /// Keeps the file of `node` open. The first is the input's own; a later one, and the links to it, go on the trail.
  void watch(const hdf5::Node& node);

  /// Watches the files of a trail that was laid while the input was opened. Throws if that met a broken link, unless
  /// the link is to time stamps and `times_given`.
  void watch(const hdf5::Trail& trail, bool times_given);

 private:
  std::map<std::uint64_t, hdf5::Node> holders_;
};

/// Throws if `dataset` holds no numbers, or if some of its storage is missing.
ReaderPointer open_array(const hdf5::Node& dataset, StorageContext& context);

// The kinds of storage that `open_array` chooses from.
ReaderPointer open_chunked(const hdf5::Node& dataset, const hdf5::StoredType& type, StorageContext& context);
ReaderPointer open_virtual(const hdf5::Node& dataset, const hdf5::StoredType& type, StorageContext& context);
ReaderPointer open_ragged(const hdf5::Node& dataset, const hdf5::StoredType& type);

/// Nothing if the file sets none.
std::optional<Item> fill_value_of(const hdf5::Node& dataset, const hdf5::StoredType& type);

/// One call of H5Dread, under the library's lock.
void read_through_library(const hdf5::Node& dataset, const hdf5::StoredType& type, const Slab& into);

}  // namespace framepipe
