// Tells whether a file is still the one that was read.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>

namespace framepipe {

/// All zero for what is no regular file.
struct FileState {
  dev_t device = 0;
  ino_t inode = 0;
  off_t bytes = 0;
  std::int64_t seconds = 0;  ///< Of the last change to its content.
  std::int64_t nanoseconds = 0;

  static FileState of(const struct stat& status) {
    if (!S_ISREG(status.st_mode)) return {};
    return {status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  }

  bool is_same_file(const FileState& other) const {
    return *this != FileState{} && device == other.device && inode == other.inode;
  }
  bool operator==(const FileState&) const = default;
};

inline FileState state_of(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 ? FileState::of(status) : FileState{};
}

inline FileState state_of(int descriptor) {
  struct stat status {};
  return ::fstat(descriptor, &status) == 0 ? FileState::of(status) : FileState{};
}

}  // namespace framepipe
