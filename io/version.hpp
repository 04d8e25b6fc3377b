#pragma once

#include <string>

namespace framepipe {

/// That of the library in use, which may be newer than the one built against.
std::string hdf5_version();

}  // namespace framepipe
