#include "io/write/pending_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <mutex>
#include <vector>

#include "base/error.hpp"
#include "base/setting.hpp"
#include "io/output.hpp"
#include "io/standard_stream.hpp"
#include "io/write/pending_folder.hpp"
#include "io/write/rights.hpp"

namespace framepipe {
namespace {

struct NewFolders {
  std::mutex mutex;
  std::vector<std::string> created;
  int users = 0;

  /// Only empty ones go.
  void remove_if_unused() {
    for (; users == 0 && !created.empty(); created.pop_back()) ::rmdir(created.back().c_str());
  }

  int create(const std::string& folder) {
    if (::access(folder.c_str(), F_OK) == 0 || folder_of(folder) == folder) return 0;
    if (const int error = create(folder_of(folder))) return error;
    if (::mkdir(folder.c_str(), 0777) != 0) return errno == EEXIST ? 0 : errno;
    created.push_back(folder);
    return 0;
  }
};

NewFolders& new_folders() {
  static NewFolders folders;
  return folders;
}

bool is_same_file(const std::string& path, const Descriptor& descriptor) {
  return stamp_of(path).is_same_file(stamp_of(descriptor.number()));
}

}  // namespace

std::string hidden_name(const std::string& path) {
  std::string name = path.substr(path.rfind('/') + 1);
  if (name.size() > 200) name = fmt::format("{:x}", std::hash<std::string>()(name));
  return fmt::format("{}/.{}.framepipe-partial", folder_of(path), name);
}

void refuse_existing(const std::string& path) {
  throw RunError(
      fmt::format("{}: the output exists. Pass {} to replace it, or choose another name.", path, setting("overwrite")));
}

void refuse_shared(const std::string& path) {
  throw RunError(fmt::format("{}: another run is writing this output. Wait for it, or choose another name.", path));
}

void flush_file(const Descriptor& file, const std::string& path, bool sync) {
  if (sync && ::fsync(file.number()) != 0 && errno != EINVAL) fail_to_write(path, errno);
  // Network file systems report late errors at a close.
  if (::close(::dup(file.number())) != 0 && errno != EBADF && errno != EINTR) fail_to_write(path, errno);
}

void sync_name(const std::string& path) {
  const Descriptor folder(::open(folder_of(path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder) ::fsync(folder.number());
}

std::string final_target(const std::string& path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode) ? real_path(path) : path;
}

std::string existing_folder(const std::string& path) {
  std::string folder = folder_of(path);
  while (::access(folder.c_str(), F_OK) != 0 && folder_of(folder) != folder) folder = folder_of(folder);
  return folder;
}

void refuse_changed_input(const std::string& path) {
  throw RunError(fmt::format(
      "{}: the input was changed or replaced during the run, and is left as it now is. Run again once it is complete.",
      path));
}

void check_place(const std::string& path, bool overwrite, bool for_folder) {
  struct stat status {};
  if (::stat(path.c_str(), &status) == 0) {
    if (!S_ISREG(status.st_mode) && !(for_folder && S_ISDIR(status.st_mode))) {
      throw RunError(fmt::format("{}: is not a regular file. Name a file, or `-` for standard output.", path));
    }
    if (!overwrite) refuse_existing(path);
  } else if (errno != ENOENT) {
    fail_to_write(path, errno);
  } else if (!overwrite && ::lstat(path.c_str(), &status) == 0) {
    throw RunError(fmt::format("{}: is a link that leads nowhere. Pass {} to replace it, or choose another name.", path,
                               setting("overwrite")));
  }
  const std::string folder = existing_folder(final_target(path));
  if (::access(folder.c_str(), W_OK | X_OK) != 0 && errno != ENOENT) fail_to_write(path, errno);
}

void remove_leftovers(const std::string& path) {
  if (is_standard_stream(path)) return;
  remove_leftover_folders(final_target(path));
  const std::string name = hidden_name(final_target(path));
  const Descriptor leftover(::open(name.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));
  // A live run holds the lock.
  if (leftover && (::flock(leftover.number(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)) ::unlink(name.c_str());
}

FolderUse::FolderUse(std::string path) : path_(std::move(path)) {
  NewFolders& folders = new_folders();
  const std::lock_guard lock(folders.mutex);
  if (const int error = folders.create(folder_of(path_)); error != 0 && error != ENOENT) {
    folders.remove_if_unused();
    fail_to_write(path_, error);
  }
  ++folders.users;
}

int FolderUse::call(FunctionRef<int()> system_call) const {
  constexpr int most_tries = 8;
  for (int tries = 1;; ++tries) {
    const int result = system_call();
    if (result >= 0 || errno != ENOENT || tries == most_tries) return result;
    const std::lock_guard lock(new_folders().mutex);
    new_folders().create(folder_of(path_));
  }
}

FolderUse::~FolderUse() {
  NewFolders& folders = new_folders();
  const std::lock_guard lock(folders.mutex);
  --folders.users;
  folders.remove_if_unused();
}

PendingFile::PendingFile(const std::string& path, const std::vector<std::string>& inputs, unsigned most_rights)
    : path_(final_target(path)), folders_(path_) {
  if (!inputs.empty() && same_file(inputs.front(), path_)) replaced_input_ = stamp_of(path_);
  remove_leftovers(path_);
  descriptor_ = Descriptor(
      folders_.call([&] { return ::open(folder_of(path_).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, DEFFILEMODE); }));
  if (!descriptor_ || ::access(location().c_str(), R_OK | W_OK) != 0) open_hidden(DEFFILEMODE);
  struct stat usual {};
  if (::fstat(descriptor_.number(), &usual) != 0) fail_to_write(path_, errno);
  new_mode_ = usual.st_mode & (S_IRWXU | (allowed_mode(descriptor_, inputs) & mode_for_all(most_rights)));
  if (hidden_) {
    // That one only showed what the umask and the folder allow. Whoever has opened it must not see the content.
    ::unlink(hidden_name(path_).c_str());
    open_hidden(S_IRUSR | S_IWUSR);
  }
  ::flock(descriptor_.number(), LOCK_EX | LOCK_NB);  // Without locks, `publish` still notices a second writer.
}

void PendingFile::open_hidden(mode_t mode) {
  const int number =
      folders_.call([&] { return ::open(hidden_name(path_).c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode); });
  if (number < 0 && errno == EEXIST) refuse_shared(path_);
  if (number < 0) fail_to_write(path_, errno);
  descriptor_ = Descriptor(number);
  hidden_ = true;
}

PendingFile::~PendingFile() {
  if (hidden_ && is_same_file(hidden_name(path_), descriptor_)) ::unlink(hidden_name(path_).c_str());
}

std::string PendingFile::location() const {
  return hidden_ ? hidden_name(path_) : fmt::format("/proc/self/fd/{}", descriptor_.number());
}

/// False if the name is taken.
bool PendingFile::link_as(const std::string& name) const {
  const auto link = [&] { return ::linkat(AT_FDCWD, location().c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW); };
  if (folders_.call(link) == 0) return true;
  if (errno != EEXIST) fail_to_write(path_, errno);
  return false;
}

void PendingFile::check_input_unchanged() const {
  if (replaced_input_ && stamp_of(path_) != replaced_input_) refuse_changed_input(path_);
}

void PendingFile::publish(bool overwrite, bool sync) {
  seal(overwrite, sync);
  appear(overwrite, sync);
}

void PendingFile::seal(bool overwrite, bool sync) {
  struct stat old {};
  const bool exists = ::lstat(path_.c_str(), &old) == 0;
  if (exists && !overwrite) refuse_existing(path_);
  if (!take_over_rights(descriptor_, path_)) ::fchmod(descriptor_.number(), new_mode_);
  flush_file(descriptor_, path_, sync);
  if (sync) check_interrupt();  // The flush may have taken long. A report is published even after an interrupt.
  check_input_unchanged();
}

void PendingFile::appear(bool overwrite, bool sync) {
  ::flock(descriptor_.number(), LOCK_UN);  // Readers would take it for a writer's.
  if (hidden_ || !link_as(path_)) {
    if (!hidden_ && !overwrite) refuse_existing(path_);
    if (!hidden_) hidden_ = link_as(hidden_name(path_));
    if (!is_same_file(hidden_name(path_), descriptor_)) refuse_shared(path_);
    if (::rename(hidden_name(path_).c_str(), path_.c_str()) != 0) fail_to_write(path_, errno);
    hidden_ = false;
  }
  if (sync) sync_name(path_);
}

}  // namespace framepipe
