#include "io/hdf5_library.hpp"

#include <fmt/core.h>
#include <hdf5.h>

namespace framepipe {

std::string hdf5_version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  return H5get_libversion(&major, &minor, &release) < 0 ? "" : fmt::format("{}.{}.{}", major, minor, release);
}

void skip_hdf5_teardown() { H5dont_atexit(); }

}  // namespace framepipe
