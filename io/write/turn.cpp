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

/// Each name has bytes of its own to lock.
Range bytes_of_share(const std::string& name, Index share, Index shares) {
  constexpr Index bytes = Index{1} << 24;
  const Index first = static_cast<Index>(std::hash<std::string>()(name) >> 26U) * bytes;
  const Index begin = first + bytes * share / shares;
  return {begin, std::max(first + bytes * (share + 1) / shares, begin + 1)};
}

/// A folder takes only read locks. So each run sets one, and the turn is for a run that then sees no other's.
bool is_alone(const Descriptor& folder, Range bytes) {
  struct flock lock {};
  lock.l_type = F_RDLCK;
  lock.l_start = bytes.begin;
  lock.l_len = bytes.size();
  if (::fcntl(folder.number(), F_OFD_SETLK, &lock) != 0) return true;
  lock.l_type = F_WRLCK;
  return ::fcntl(folder.number(), F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK;
}

}  // namespace

Turn::Turn(const std::string& path, const std::string& name, Index share, Index shares) : folders_(path) {
  const Range bytes = bytes_of_share(name, share, shares);
  const std::string folder = folder_of(path);
  for (int longest_pause = 1000;; longest_pause = std::min(2 * longest_pause, 100'000)) {
    folder_ = Descriptor(folders_.call([&] { return ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); }));
    if (!folder_ || (is_alone(folder_, bytes) && stamp_of(folder_.number()).inode == stamp_of(folder).inode)) return;
    folder_ = Descriptor();
    check_interrupt();
    std::random_device chance;  // Two that have seen each other must not meet again.
    std::this_thread::sleep_for(std::chrono::microseconds(std::uniform_int_distribution(0, longest_pause)(chance)));
  }
}

}  // namespace framepipe
