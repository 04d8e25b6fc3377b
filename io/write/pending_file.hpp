// A file that appears under its name whole, or not at all.
#pragma once

#include <string>

#include "io/posix.hpp"

namespace framepipe {

/// Where the system allows, the file has no name until `publish`, so that even a kill leaves nothing. Elsewhere it is
/// a hidden file beside the output. Missing folders are created, and removed again if nothing was published in them.
class PendingFile {
 public:
  explicit PendingFile(const std::string& path);
  ~PendingFile();
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;

  /// A path that opens it.
  std::string location() const;
  OpenFile file() const { return {descriptor_.number(), path_}; }

  void publish(bool overwrite, bool sync);

 private:
  /// Counts the pending files, since they may share new folders.
  struct FolderUse {
    explicit FolderUse(const std::string& path);
    ~FolderUse();
  };

  void open_hidden();
  bool link_as(const std::string& name) const;

  std::string path_;
  FolderUse folders_;
  Descriptor descriptor_;
  bool hidden_ = false;  ///< Whether the hidden name is ours to remove.
};

/// The file that writing to `path` replaces: a symbolic link's target, else `path`.
std::string final_target(const std::string& path);

/// The innermost folder of `path` that exists.
std::string existing_folder(const std::string& path);

/// Throws now what would stop a file from appearing at `path` later.
void check_place(const std::string& path, bool overwrite);

}  // namespace framepipe
