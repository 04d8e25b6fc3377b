// Translates between HDF5's data types and ours.
#pragma once

#include <optional>
#include <string>

#include "base/type.hpp"
#include "io/array/bytes.hpp"
#include "io/hdf5/node.hpp"

namespace framepipe::hdf5 {

struct StoredType {
  Type type;
  /// Whether the file's bytes are ours after `swaps`. If not (12-bit integers, padded pairs), HDF5 converts them.
  bool raw = false;
  Swaps swaps;
  /// What to pass to H5Dread. `swaps` applies to the result.
  Handle memory;
  std::string real_name;  ///< The members of a compound.
  std::string imaginary_name;

  /// The memory type for pairs of doubles.
  Handle widened() const;
};

/// Nothing for types that are not real or complex numbers.
std::optional<StoredType> stored_type(const Handle& file_type);

/// Nothing for groups, and for datasets that do not hold numbers. For a dataset of sequences, describes one item.
std::optional<StoredType> stored_type_of(const Node& dataset);

/// Whether each element is a sequence of its own length.
bool is_ragged(const Node& dataset);

/// In this machine's byte order.
Handle make_type(Type type, const std::string& real_name = "r", const std::string& imaginary_name = "i");

}  // namespace framepipe::hdf5
