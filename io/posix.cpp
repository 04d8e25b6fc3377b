#include "io/posix.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "base/error.hpp"
#include "base/setting.hpp"
#include "io/standard_stream.hpp"

namespace framepipe {
namespace {

std::string write_remedy(int error_number) {
  switch (error_number) {
    case ENOSPC:
    case EDQUOT: return "The disk or quota is full: free some space, or write elsewhere.";
    case EFBIG: return "A file size limit was reached: raise it (ulimit -f), or write elsewhere.";
    case EACCES:
    case EPERM:
    case EROFS: return "Choose a folder that you have permission to write to.";
    case EMFILE:
      return "Raise the limit on open files (ulimit -n), or take fewer inputs at a time with " + setting("shard") + ".";
    case EIO: return "Check the disk, or write elsewhere.";
    default: return "Check the output path.";
  }
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

void OpenFile::read_at(Index offset, std::byte* data, Index bytes) const {
  for (Index done = 0; done < bytes;) {
    const Index got = ::pread(descriptor, data + done, static_cast<std::size_t>(bytes - done), offset + done);
    if (got == 0) throw RunError(fmt::format("{}: the file is truncated. Copy it again from its source.", path));
    if (got < 0 && errno != EINTR) {
      throw RunError(fmt::format("{}: cannot read: {}. Check the disk that holds it.", path, error_text(errno)));
    }
    if (got > 0) done += got;
  }
}

void OpenFile::write_at(Index offset, const std::byte* data, Index bytes) const {
  for (Index done = 0; done < bytes;) {
    const Index put = ::pwrite(descriptor, data + done, static_cast<std::size_t>(bytes - done), offset + done);
    if (put < 0 && errno != EINTR) fail_to_write(path, errno);
    if (put > 0) done += put;
  }
}

Index OpenFile::size() const {
  struct stat status {};
  if (::fstat(descriptor, &status) != 0) throw RunError(fmt::format("{}: {}", path, error_text(errno)));
  return status.st_size;
}

Descriptor open_to_read(const std::string& path) {
  Descriptor descriptor(is_standard_stream(path) ? ::dup(STDIN_FILENO)
                                                 : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!descriptor) throw RunError(fmt::format("{}: cannot open: {}. Check the path.", path, error_text(errno)));
  return descriptor;
}

std::string error_text(int error_number) { return std::generic_category().message(error_number); }

void fail_to_write(const std::string& path, int error_number) {
  throw RunError(fmt::format("{}: cannot write: {}. {}", path, error_text(error_number), write_remedy(error_number)));
}

std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string::npos) return ".";
  return slash == 0 ? "/" : path.substr(0, slash);
}

std::optional<Index> free_disk_bytes(const std::string& folder) {
  struct statvfs disk {};
  if (::statvfs(folder.c_str(), &disk) != 0 || disk.f_blocks == 0) return std::nullopt;
  // Some network file systems report more than an Index holds.
  return static_cast<Index>(std::min(static_cast<double>(disk.f_bavail) * static_cast<double>(disk.f_frsize), 9e18));
}

std::string real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  return ::realpath(path.c_str(), resolved.data()) == nullptr ? path : resolved.data();
}

bool same_file(const std::string& a, const std::string& b) {
  std::error_code absent;
  return !is_standard_stream(a) && !is_standard_stream(b) && std::filesystem::equivalent(a, b, absent);
}

}  // namespace framepipe
