#include "io/drivers/driver.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "io/drivers/companions.hpp"
#include "io/posix.hpp"
#include "io/standard_stream.hpp"

namespace framepipe {

Candidate::Candidate(std::string name, const InputOptions& config)
    : path(std::move(name)), options(config), is_pipe(is_standard_stream(path)) {
  suffix = suffix_of(path);
  struct stat status {};
  if (is_pipe || ::stat(path.c_str(), &status) != 0) return;
  is_pipe = S_ISFIFO(status.st_mode);
  is_folder = S_ISDIR(status.st_mode);
  if (!S_ISREG(status.st_mode)) return;
  constexpr std::size_t head_bytes = 4096;
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  head.resize(file ? head_bytes : 0);
  head.resize(static_cast<std::size_t>(std::max<ssize_t>(::read(file.number(), head.data(), head.size()), 0)));
}

const Drivers& all_drivers() {
  static const Drivers drivers{
#define FRAMEPIPE_DRIVER(name) &name(),
#include "io/drivers/drivers.inc"
#undef FRAMEPIPE_DRIVER
  };
  return drivers;
}

}  // namespace framepipe
