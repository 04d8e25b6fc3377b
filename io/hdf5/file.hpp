// Opens and creates HDF5 files, and explains why one does not open.
#pragma once

#include <string>
#include <vector>

#include "io/hdf5/node.hpp"
#include "io/posix.hpp"

namespace framepipe::hdf5 {

/// The root group. The file stays open as long as any of its nodes.
Node open_file(const std::string& path);

/// Whether HDF5's errors are those for a structure from a later version.
bool sounds_too_new(const std::vector<std::string>& errors);

inline constexpr const char* too_new_remedy =
    "The file is too new for the HDF5 library in use, or damaged. Build framepipe with a newer HDF5, or have the file "
    "written in the 1.10 format (h5py: libver=('v110', 'v110'); h5repack --high=2).";

class WritableFile {
 public:
  /// Creates an HDF5 file at `location`. Messages call it `shown_path`. It takes the user block's size, and whether
  /// the order of creation is kept, from the file of `model`.
  WritableFile(const std::string& location, const std::string& shown_path, const Node& model = {});
  ~WritableFile();
  WritableFile(const WritableFile&) = delete;
  WritableFile& operator=(const WritableFile&) = delete;

  const Node& root() const { return root_; }

  /// Throws if a write has failed.
  void check_writes() const;

  /// All other nodes of the file must be gone.
  void close();

 private:
  std::string path_;
  Handle file_;
  Node root_;
  int descriptor_ = -1;
};

/// The number of bytes before the HDF5 part of the node's file.
Index user_block_bytes(const Node& node);

/// Creation properties of `kind` that record no times. For a file or group, they keep the order of links and
/// attributes if `model` does.
Handle creation_like(std::int64_t kind, const Node& model);

}  // namespace framepipe::hdf5
