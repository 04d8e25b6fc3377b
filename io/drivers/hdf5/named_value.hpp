// Reads the datasets and attributes that a config names as values, with what the file says about them.
#pragma once

#include "io/input.hpp"

namespace framepipe {

StoredValue read_hdf5_value(const std::string& path, const ValueLocation& location);

}  // namespace framepipe
