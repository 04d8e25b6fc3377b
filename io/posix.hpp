// File descriptors, and reads and writes that finish or say why not.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "base/shape.hpp"

namespace framepipe {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

/// An open file that someone else owns, with the name that messages use.
struct OpenFile {
  int descriptor = -1;
  std::string path;

  void read_at(Index offset, std::byte* data, Index bytes) const;
  void write_at(Index offset, const std::byte* data, Index bytes) const;
  Index size() const;
};

/// Throws RunError with the cause. It does not wait for the writer of a named pipe, out of reach of an interrupt.
Descriptor open_to_read(const std::string& path);

std::string error_text(int error_number);

/// Throws RunError with the cause and remedy for an `errno` from writing `path`.
[[noreturn]] void fail_to_write(const std::string& path, int error_number);

/// "a/b" for "a/b/c.h5", "." for "c.h5".
std::string folder_of(const std::string& path);

/// The bytes that may still be written to the disk of an existing folder. Nothing if the disk does not say.
std::optional<Index> free_disk_bytes(const std::string& folder);

/// Absolute, and without symbolic links; `path` as it is if it leads nowhere.
std::string real_path(const std::string& path);

/// Whether both paths lead to one file that exists. "-" is a pipe, and so never does.
bool same_file(const std::string& a, const std::string& b);

}  // namespace framepipe
