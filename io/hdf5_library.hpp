// What a program may ask of the HDF5 library itself.
#pragma once

#include <string>

namespace framepipe {

/// That of the library in use, which may be newer than the one built against.
std::string hdf5_version();

/// HDF5 1.10 crashes at exit after a failed close. Only for a program in which nothing else uses HDF5, since files that
/// are still open at exit then are not flushed. Call it first.
void skip_hdf5_teardown();

}  // namespace framepipe
