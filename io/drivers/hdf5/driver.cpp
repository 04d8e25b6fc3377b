#include "io/drivers/driver.hpp"

#include <fstream>

#include "io/drivers/hdf5/input.hpp"
#include "io/drivers/hdf5/named_value.hpp"

namespace framepipe {
namespace {

/// The mark follows any user block, whose size is a power of two from 512 on.
bool has_hdf5_mark(const Candidate& file) {
  constexpr std::string_view mark = "\x89HDF\r\n\x1a\n";
  if (file.head.starts_with(mark) || file.head.empty()) return !file.head.empty();
  std::ifstream bytes(file.path, std::ios::binary);
  std::string found(mark.size(), '\0');
  for (Index at = 512; bytes.seekg(at).read(found.data(), std::ssize(found)); at *= 2) {
    if (found == mark) return true;
  }
  return false;
}

}  // namespace

const Driver& hdf5_driver() {
  static const Driver driver{{".h5", ".hdf5", ".hdf", ".he5", ".nc", ".nc4", ".nwb", ".mat", ".uff"},
                             has_hdf5_mark,
                             open_as<Hdf5Input>,
                             read_hdf5_value,
                             list_hdf5_datasets};
  return driver;
}

}  // namespace framepipe
