// Copies a whole HDF5 file, object by object, with some datasets and attributes exchanged on the way.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "io/write/hdf5/array_writer.hpp"

namespace framepipe {

struct Replacement {
  using Create = std::function<void(const Destination&, const hdf5::Node& group, const std::string& name)>;

  hdf5::Node old;        ///< Its attributes carry over, and references to it lead to the new dataset.
  std::string new_name;  ///< Empty: the same.
  Create create;
  /// Whether other links to `old` lead to the new dataset too. If not, they keep the old values.
  bool for_all_links = false;
};

struct TreeEdits {
  using Edit = std::function<void(const hdf5::Node& copy)>;

  std::vector<Replacement> replacements;
  bool rearranges = false;  ///< Whether the replacements hold other points than the old datasets.
  /// Each runs in place of copying the attribute of that name.
  std::map<hdf5::Identity, std::map<std::string, Edit>> attributes;
  std::map<hdf5::Identity, std::vector<Edit>> afterwards;
  /// The edited objects. Identities in a linked file last only while it is open.
  std::vector<hdf5::Node> held;
};

/// Keeps the user block, links of all kinds, references and dimension scales.
void copy_tree(const hdf5::Node& root, const Destination& destination, const TreeEdits& edits);

}  // namespace framepipe
