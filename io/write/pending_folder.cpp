#include "io/write/pending_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "base/error.hpp"
#include "io/output.hpp"
#include "io/write/rights.hpp"

namespace framepipe {
namespace {

constexpr mode_t may_read = S_IRUSR | S_IRGRP | S_IROTH;
constexpr mode_t may_enter = S_IXUSR | S_IXGRP | S_IXOTH;

Descriptor open_folder(const std::string& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

/// What cannot be removed stays hidden.
void remove_tree(const std::string& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

bool exists(const std::string& path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0;
}

bool has_name(const Descriptor& folder, const std::string& path) {
  const FileStamp own = stamp_of(folder.number());
  const FileStamp named = stamp_of(path);
  return folder && own.device == named.device && own.inode == named.inode;
}

/// Where an earlier output waits, on a file system that cannot exchange two names.
std::string aside_name(const std::string& path) { return hidden_name(path) + "-old"; }

}  // namespace

void remove_folder(const std::string& path) {
  remove_leftovers(path);
  if (::rename(path.c_str(), hidden_name(path).c_str()) != 0) fail_to_write(path, errno);
  remove_tree(hidden_name(path));
}

void remove_leftover_folders(const std::string& path) {
  const Descriptor leftover = open_folder(hidden_name(path));
  // A live run holds the lock.
  if (leftover && ::flock(leftover.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return;
  if (leftover) remove_tree(hidden_name(path));
  if (!exists(aside_name(path))) return;
  if (exists(path)) return remove_tree(aside_name(path));
  if (::rename(aside_name(path).c_str(), path.c_str()) != 0) fail_to_write(path, errno);
}

PendingFolder::PendingFolder(const std::string& path, const std::vector<std::string>& inputs, unsigned most_rights,
                             bool sync)
    : path_(final_target(path)), hidden_(hidden_name(path_)), folders_(path_), sync_(sync) {
  remove_leftovers(path_);
  if (folders_.call([&] { return ::mkdir(hidden_.c_str(), ACCESSPERMS); }) != 0) {
    errno == EEXIST ? refuse_shared(path_) : fail_to_write(path_, errno);
  }
  descriptor_ = open_folder(hidden_);
  struct stat usual {};
  if (!descriptor_ || ::fstat(descriptor_.number(), &usual) != 0) {
    const int error = errno;
    ::rmdir(hidden_.c_str());
    fail_to_write(path_, error);
  }
  ::flock(descriptor_.number(), LOCK_EX | LOCK_NB);
  const mode_t allowed = S_IRWXU | (allowed_mode(descriptor_, inputs) & mode_for_all(most_rights) & ~may_enter);
  mode_ = usual.st_mode & (S_ISGID | allowed | (allowed & may_read) >> 2U);
  ::fchmod(descriptor_.number(), mode_ & (S_ISGID | S_IRWXU));  // Some file systems have no modes.
}

PendingFolder::~PendingFolder() {
  if (has_name(descriptor_, hidden_)) remove_tree(hidden_);
}

bool PendingFolder::add_folder(const std::string& name) {
  if (::mkdirat(descriptor_.number(), name.c_str(), mode_) != 0) {
    if (errno != EEXIST) fail_to_write(path_, errno);
    return false;
  }
  inner_.push_back(name);
  return true;
}

void PendingFolder::add_file(const std::string& name, const void* data, Index bytes) const {
  const Descriptor file(
      ::openat(descriptor_.number(), name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode_ & DEFFILEMODE));
  if (!file) fail_to_write(path_, errno);
  OpenFile{file.number(), path_}.write_at(0, static_cast<const std::byte*>(data), bytes);
  flush_file(file, path_, sync_);
}

void PendingFolder::swap_with_old() const {
  if (::renameat2(AT_FDCWD, hidden_.c_str(), AT_FDCWD, path_.c_str(), RENAME_EXCHANGE) == 0) return;
  const std::string aside = aside_name(path_);
  if (::rename(path_.c_str(), aside.c_str()) != 0) fail_to_write(path_, errno);
  if (::rename(hidden_.c_str(), path_.c_str()) == 0) return;
  const int error = errno;
  fail_to_write(path_, ::rename(aside.c_str(), path_.c_str()) == 0 ? error : errno);
}

void PendingFolder::publish(bool overwrite) {
  if (!take_over_rights(descriptor_, path_)) ::fchmod(descriptor_.number(), mode_);
  for (const std::string& name : sync_ ? inner_ : std::vector<std::string>()) {
    ::fsync(Descriptor(::openat(descriptor_.number(), name.c_str(), O_RDONLY | O_CLOEXEC)).number());
  }
  check_interrupt();
  if (!has_name(descriptor_, hidden_)) refuse_shared(path_);
  const bool replaces = exists(path_);
  if (replaces && !overwrite) refuse_existing(path_);
  if (replaces) {
    swap_with_old();
  } else if (::rename(hidden_.c_str(), path_.c_str()) != 0) {  // It replaces nothing but an empty folder.
    fail_to_write(path_, errno);
  }
  if (sync_) sync_name(path_);
  if (replaces) remove_leftovers(path_);
}

}  // namespace framepipe
