// A file that appears under its name whole, or not at all.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.hpp"
#include "io/file_stamp.hpp"
#include "io/posix.hpp"

namespace framepipe {

/// Creates the missing folders above `path`. The last of these to go removes those that are still empty.
class FolderUse {
 public:
  explicit FolderUse(std::string path);
  ~FolderUse();
  FolderUse(const FolderUse&) = delete;
  FolderUse& operator=(const FolderUse&) = delete;

  /// Makes a system call that needs the folder, which another process may have removed while it was empty.
  int call(FunctionRef<int()> system_call) const;

 private:
  std::string path_;
};

/// Where the system allows, the file has no name until `publish`, so that even a kill leaves nothing. Elsewhere it is
/// a hidden file beside the output. Missing folders are created, and removed again if nothing was published in them.
class PendingFile {
 public:
  /// A new file gives group and others no more than `inputs` do, nor more than `most_rights` (4 read, 2 write).
  /// If it replaces the first input, that must stay as it is now until `publish`.
  explicit PendingFile(const std::string& path, const std::vector<std::string>& inputs = {}, unsigned most_rights = 7);
  ~PendingFile();
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;

  /// A path that opens it.
  std::string location() const;
  OpenFile file() const { return {descriptor_.number(), path_}; }

  void publish(bool overwrite, bool sync);

  // The halves of `publish`, for files that appear together. Only the second changes what has a name.
  void seal(bool overwrite, bool sync);
  void appear(bool overwrite, bool sync);

 private:
  void open_hidden(mode_t mode);
  void check_input_unchanged() const;
  bool link_as(const std::string& name) const;

  std::string path_;
  FolderUse folders_;
  Descriptor descriptor_;
  bool hidden_ = false;  ///< Whether the hidden name is ours to remove.
  mode_t new_mode_ = 0;  ///< For when it replaces no file.
  std::optional<FileStamp> replaced_input_;
};

/// The file that writing to `path` replaces: a symbolic link's target, else `path`.
std::string final_target(const std::string& path);

/// The innermost folder of `path` that exists.
std::string existing_folder(const std::string& path);

/// Throws RunError for an input that would be replaced, but is no longer what was read.
[[noreturn]] void refuse_changed_input(const std::string& path);

/// Throws now what would stop a file, or a folder, from appearing at `path` later.
void check_place(const std::string& path, bool overwrite, bool for_folder = false);

/// That of an unfinished output. It is always the same, so that a later run finds it without listing the folder.
std::string hidden_name(const std::string& path);

/// Throws if a write has failed after it returned. With `sync`, all of them are on the disk.
void flush_file(const Descriptor& file, const std::string& path, bool sync);

/// Makes the name of `path` durable. Not every file system can, and the output is whole either way.
void sync_name(const std::string& path);

[[noreturn]] void refuse_existing(const std::string& path);
[[noreturn]] void refuse_shared(const std::string& path);

}  // namespace framepipe
