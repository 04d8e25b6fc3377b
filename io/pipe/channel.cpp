#include "io/pipe/channel.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>

#include "base/error.hpp"
#include "io/posix.hpp"

namespace framepipe {
namespace {

/// The most that Linux grants without privileges. The default of 64 KiB makes both ends switch all the time.
constexpr int pipe_bytes = 1 << 20;
constexpr int poll_milliseconds = 50;

}  // namespace

Channel::Channel(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {
  ::fcntl(descriptor, F_SETPIPE_SZ, pipe_bytes);
  const int capacity = ::fcntl(descriptor, F_GETPIPE_SZ);
  write_limit_ = capacity > 0 ? capacity / 2 : pipe_bytes;
}

void Channel::wait_for(short event) const {
  pollfd request{descriptor_, event, 0};
  int ready = 0;
  do {
    check_interrupt();
    ready = ::poll(&request, 1, poll_milliseconds);
  } while (ready == 0 || (ready < 0 && errno == EINTR));
}

Index Channel::read_up_to(void* data, Index bytes) const {
  Index done = 0;
  while (done < bytes) {
    wait_for(POLLIN);
    const Index got = ::read(descriptor_, static_cast<char*>(data) + done, static_cast<std::size_t>(bytes - done));
    if (got == 0) break;
    if (got < 0 && errno != EINTR && errno != EAGAIN) {
      throw RunError(fmt::format("{}: cannot read: {}. Check the command before the pipe.", name_, error_text(errno)));
    }
    done += std::max<Index>(got, 0);
  }
  return done;
}

void Channel::read(void* data, Index bytes) const {
  if (read_up_to(data, bytes) == bytes) return;
  check_interrupt();  // Ctrl-C stops the sender too.
  throw RunError(
      fmt::format("{}: the stream was cut before its end. See whether the command before the pipe failed.", name_));
}

std::uint64_t Channel::read_number() const {
  std::uint64_t number = 0;
  read(&number, sizeof number);
  return number;
}

std::string Channel::read_text(std::uint64_t bytes) const {
  std::string text;
  while (text.size() < bytes) {
    const std::size_t more = std::min<std::uint64_t>(bytes - text.size(), pipe_bytes);
    text.resize(text.size() + more);
    read(text.data() + text.size() - more, static_cast<Index>(more));
  }
  return text;
}

bool Channel::has_more() const {
  int waiting = 0;
  return ::ioctl(descriptor_, FIONREAD, &waiting) == 0 && waiting != 0;
}

void Channel::write(const void* data, Index bytes) const {
  for (Index done = 0; done < bytes;) {
    wait_for(POLLOUT);
    iovec part{const_cast<char*>(static_cast<const char*>(data)) + done,
               static_cast<std::size_t>(std::min(bytes - done, write_limit_))};
    // A plain write would wait until all of it fits. Older kernels and regular files offer nothing else.
    Index put = ::pwritev2(descriptor_, &part, 1, -1, RWF_NOWAIT);
    if (put < 0 && errno != EPIPE) put = ::write(descriptor_, part.iov_base, part.iov_len);
    if (put < 0 && errno == EPIPE) {
      check_interrupt();
      throw RunError(fmt::format("{}: the command after the pipe stopped reading. See whether it failed.", name_));
    }
    if (put < 0 && errno != EINTR && errno != EAGAIN) fail_to_write(name_, errno);
    done += std::max<Index>(put, 0);
  }
}

Range run_of(const View& view, const Signal& signal) {
  const Shape stride = dense_view(nullptr, view.type, whole(signal.shape()), signal.order()).stride;
  Range run{0, 1};
  for (const Role role : all_roles) {
    run.begin += view.box[role].begin * stride[role];
    run.end += (view.box[role].end - 1) * stride[role];
  }
  if (run.size() != count(view.box)) throw std::logic_error("a pipe needs unbroken runs of the array");
  return {run.begin * view.type.bytes(), run.end * view.type.bytes()};
}

}  // namespace framepipe
