// Tells whether a file is still the one that was read.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>

#include "io/standard_stream.hpp"

namespace framepipe {

/// All zero for what cannot be found.
struct FileStamp {
  bool regular = false;
  dev_t device = 0;
  ino_t inode = 0;
  std::int64_t bytes = 0;
  std::int64_t seconds = 0;  ///< Of the last change to its content.
  std::int64_t nanoseconds = 0;

  static FileStamp of(const struct stat& file) {
    return {S_ISREG(file.st_mode), file.st_dev, file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
  }

  bool is_same_file(const FileStamp& other) const { return regular && device == other.device && inode == other.inode; }

  /// Unlike equality, this outlasts a new mount of the file's disk.
  bool has_size_and_time_of(const FileStamp& other) const {
    return bytes == other.bytes && seconds == other.seconds && nanoseconds == other.nanoseconds;
  }
  bool operator==(const FileStamp&) const = default;
};

inline FileStamp stamp_of(const std::string& path) {
  struct stat status {};
  return !is_standard_stream(path) && ::stat(path.c_str(), &status) == 0 ? FileStamp::of(status) : FileStamp{};
}

inline FileStamp stamp_of(int descriptor) {
  struct stat status {};
  return ::fstat(descriptor, &status) == 0 ? FileStamp::of(status) : FileStamp{};
}

}  // namespace framepipe
