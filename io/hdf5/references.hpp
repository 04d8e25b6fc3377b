// Copies attributes and datasets whose values may refer to other objects. HDF5's own copy breaks such references.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/hdf5/node.hpp"

namespace framepipe::hdf5 {

struct NewPlace {
  std::string path;
  bool rearranged = false;  ///< Whether its values have other indices now, so that no region of it carries over.
};

/// Where each object of the old file is in the new one.
using NewPaths = std::map<Identity, NewPlace>;

/// Whether H5Ocopy would damage it: it holds references, or its fill value is a string. With strings or sequences
/// behind a filter, H5Ocopy overruns its buffer.
bool needs_copy_by_value(const Node& dataset);

/// A dataset with the type, shape and storage of `model`, and no values yet.
void create_empty_like(const Node& model, const Node& parent, const std::string& name);

/// What each row of a table refers to in `field`. Empty unless that is a field of object references.
std::vector<Identity> column_targets(const Node& table, const std::string& field);

void copy_attribute(const Node& from, const Node& to, const std::string& name, const NewPaths& paths);
void copy_content(const Node& from, const Node& to, const NewPaths& paths);

}  // namespace framepipe::hdf5
