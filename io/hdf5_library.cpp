#include "io/hdf5_library.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "io/hdf5/api.hpp"
#include "io/hdf5/types.hpp"

namespace framepipe {

std::string hdf5_version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  return H5get_libversion(&major, &minor, &release) < 0 ? "" : fmt::format("{}.{}.{}", major, minor, release);
}

void skip_hdf5_teardown() { H5dont_atexit(); }

void convert_numbers(std::byte* numbers, Index count, Scalar from, Scalar to) {
  if (from == to) return;
  const hdf5::Lock lock;
  if (H5Tconvert(hdf5::make_type({from}), hdf5::make_type({to}), static_cast<std::size_t>(count), numbers, nullptr,
                 H5P_DEFAULT) < 0) {
    throw RunError(std::string("HDF5 cannot convert ") + name_of(from) + " to " + name_of(to));
  }
}

}  // namespace framepipe
