// What the JSON files of a Zarr store of version 2 or 3 say.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "io/array/codecs.hpp"
#include "io/array/unwritten.hpp"
#include "io/drivers/numpy_type.hpp"

namespace framepipe::zarr {

using Attributes = std::shared_ptr<const nlohmann::json>;

/// One thing that was done to the bytes of a chunk.
struct Step {
  enum class Kind : std::uint8_t { compress, shuffle, checksum };
  Kind kind = Kind::compress;
  Codec codec = Codec::zlib;
  Index item_bytes = 1;
};

struct Array {
  std::string folder;
  Dims shape;
  Dims chunk;
  OrderedType stored;
  std::string time_units;          ///< For NumPy's dates and durations, which are int64: as CF writes them.
  std::vector<std::size_t> order;  ///< Of the dimensions in a chunk, slowest first.
  std::vector<Step> steps;         ///< In the order of writing.
  std::string unknown_codec;       ///< If it has one, it cannot be read.
  std::string key_prefix;
  char separator = '.';
  Item fill{};  ///< What an absent chunk holds.
  /// The numbers that stand for no value, each with its origin.
  std::vector<std::pair<double, std::string>> markers;
  std::vector<std::string> dimensions;  ///< Their names, where known.
  Attributes attributes;

  /// Of the file that holds the chunk with this first value.
  std::string chunk_path(const Dims& corner) const;
};

/// A group or an array.
struct Node {
  Attributes attributes;
  bool is_group = false;
  std::optional<Array> array;  ///< Only one of numbers that is not empty.
};

bool is_node(const std::string& folder);

/// The files that it reads are watched. Throws RunError if they are damaged.
Node read_node(const std::string& folder, WatchedFiles& files);

/// The names of the nodes in a group, in natural order.
std::vector<std::string> members_of(const std::string& folder);

/// Whether a file of this name is metadata or a chunk.
bool is_store_file(const std::string& name);

}  // namespace framepipe::zarr
