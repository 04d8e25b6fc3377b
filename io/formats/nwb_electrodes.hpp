#pragma once

#include "io/formats/format.hpp"

namespace framepipe::formats {

/// Claims the ids, positions and groups of the rows of NWB's electrode table that the vectors of `series` are.
void describe_electrodes(const Node& root, const Node& series, Description& found);

}  // namespace framepipe::formats
