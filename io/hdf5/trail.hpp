// What HDF5 does in silence: it opens further files, and treats a link that leads nowhere like an absent name.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/file_stamp.hpp"
#include "io/hdf5/node.hpp"

namespace framepipe::hdf5 {

/// A link that leads nowhere, or a virtual dataset for which HDF5 found no source.
struct DeadEnd {
  Node node;            ///< Absent for a link.
  std::string problem;  ///< Follows the node's path in a sentence.
};

/// Records what this thread meets while it is the newest trail alive.
class Trail {
 public:
  Trail();
  ~Trail();
  Trail(const Trail&) = delete;
  Trail& operator=(const Trail&) = delete;

  /// Each file as it was when it was first opened.
  const std::map<std::string, FileStamp>& files() const { return files_; }
  const std::vector<DeadEnd>& dead_ends() const { return dead_ends_; }

  static bool recording();
  static void add_file(const std::string& path, int descriptor);
  static void add_dead_end(DeadEnd dead_end);

 private:
  const Trail* outer_;
  // A trail is const to its owner.
  mutable std::map<std::string, FileStamp> files_;
  mutable std::vector<DeadEnd> dead_ends_;
};

}  // namespace framepipe::hdf5
