#include "io/write/turn.hpp"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <thread>

#include "base/error.hpp"
#include "io/file_stamp.hpp"

namespace framepipe {
namespace {

/// A folder takes only read locks. So each run sets one, and the turn is for a run that then sees no other's.
bool is_alone(const Descriptor& folder, const std::string& name) {
  struct flock byte {};
  byte.l_type = F_RDLCK;
  byte.l_start = static_cast<off_t>(std::hash<std::string>()(name) >> 2U);
  byte.l_len = 1;
  if (::fcntl(folder.number(), F_OFD_SETLK, &byte) != 0) return true;
  byte.l_type = F_WRLCK;
  return ::fcntl(folder.number(), F_OFD_GETLK, &byte) != 0 || byte.l_type == F_UNLCK;
}

}  // namespace

Turn::Turn(const std::string& path, const std::string& name) : folders_(path) {
  const std::string folder = folder_of(path);
  for (int longest_pause = 1000;; longest_pause = std::min(2 * longest_pause, 100'000)) {
    folder_ = Descriptor(folders_.call([&] { return ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); }));
    if (!folder_ || (is_alone(folder_, name) && stamp_of(folder_.number()).inode == stamp_of(folder).inode)) return;
    folder_ = Descriptor();
    check_interrupt();
    std::random_device chance;  // Two that have seen each other must not meet again.
    std::this_thread::sleep_for(std::chrono::microseconds(std::uniform_int_distribution(0, longest_pause)(chance)));
  }
}

}  // namespace framepipe
