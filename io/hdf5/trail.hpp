// What HDF5 does in silence: it opens further files, and treats a link that leads nowhere like an absent name.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "io/hdf5/node.hpp"

namespace framepipe::hdf5 {

/// Which file this is, and its size and time. All 0 for one that is not there.
struct FileState {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  Index bytes = 0;
  Index nanoseconds = 0;
  bool operator==(const FileState&) const = default;
};

FileState state_of(int descriptor);
FileState state_of(const std::string& path);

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
  const std::map<std::string, FileState>& files() const { return files_; }
  const std::vector<DeadEnd>& dead_ends() const { return dead_ends_; }

  static bool recording();
  static void add_file(const std::string& path, int descriptor);
  static void add_dead_end(DeadEnd dead_end);

 private:
  const Trail* outer_;
  // A trail is const to its owner.
  mutable std::map<std::string, FileState> files_;
  mutable std::vector<DeadEnd> dead_ends_;
};

}  // namespace framepipe::hdf5
