#include "io/drivers/driver.hpp"

#include "io/drivers/hdf5/input.hpp"
#include "io/drivers/hdf5/named_value.hpp"

namespace framepipe {
namespace {

/// The mark follows any user block, whose size is a power of two from 512 on.
bool has_hdf5_mark(const Candidate& file) {
  for (std::size_t at = 0; at < file.head.size(); at = at == 0 ? 512 : 2 * at) {
    if (std::string_view(file.head).substr(at).starts_with("\x89HDF\r\n\x1a\n")) return true;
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
