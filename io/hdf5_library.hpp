// What may be asked of the HDF5 library without a file.
#pragma once

#include <cstddef>
#include <string>

#include "base/type.hpp"

namespace framepipe {

/// That of the library in use, which may be newer than the one built against.
std::string hdf5_version();

/// HDF5 1.10 crashes at exit after a failed close. Only for a program in which nothing else uses HDF5, since files that
/// are still open at exit then are not flushed. Call it first.
void skip_hdf5_teardown();

/// Converts `count` numbers in place, as HDF5 does when it reads. `numbers` must have room for them in both types.
void convert_numbers(std::byte* numbers, Index count, Scalar from, Scalar to);

}  // namespace framepipe
