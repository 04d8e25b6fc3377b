// Some formats store parts or components that hold nothing.
#pragma once

#include "io/hdf5/node.hpp"

namespace framepipe::formats {

/// Reads up to the first value that is not. A negative zero is one too.
bool is_all_zero(const hdf5::Node& dataset);

}  // namespace framepipe::formats
