// Applies the config to what a file says, and so decides how its array is read.
#pragma once

#include <string>
#include <vector>

#include "io/claims/description.hpp"

namespace framepipe::claims {

/// The samples as a container holds them.
struct StoredArray {
  std::string file;
  std::string name;
  Dims dims;  ///< A stack's first dimension counts its members.
  Type type;
  std::vector<Index> lengths;  ///< If the rows of the last dimension differ in length: one per row.
};

struct Reading {
  ArrayLayout layout;
  Signal signal;
  Decoding decoding;
  Claims claims;
  bool reinterpreted = false;  ///< Whether the config gives the dimensions other roles than the file does.
};

/// `found` is settled, and describes one member of a stack. Throws UsageError if the config does not fit the array.
Reading decide_reading(const Description& found, const StoredArray& array);

/// Applies what the user said about axes, start time and lengths. `decide_reading` includes this.
void apply_overrides(const InputOptions& options, const std::string& file, Signal& signal, Decoding& decoding,
                     Claims& claims);

}  // namespace framepipe::claims
