#include "io/write/companions.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "io/posix.hpp"

namespace framepipe {

void check_companion(const std::string& path, const std::string& beside, const char* what,
                     FunctionRef<bool()> is_ours) {
  struct stat status {};
  if (::lstat(beside.c_str(), &status) != 0) {
    if (errno != ENOENT) fail_to_write(beside, errno);
  } else if (!S_ISREG(status.st_mode) || !is_ours()) {
    throw RunError(
        fmt::format("{}: its {} would replace {}, which framepipe did not write. Move that, or choose another name.",
                    path, what, beside));
  }
}

void remove_if_there(const std::string& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) fail_to_write(path, errno);
}

}  // namespace framepipe
