// What points into an NWB time series from elsewhere in its file.
#pragma once

#include "io/formats/write_back.hpp"

namespace framepipe::formats {

/// Once an axis of the series has changed: gives trials and epochs their new indices, and refuses what cannot follow.
void follow_nwb_references(WriteBack& file);

}  // namespace framepipe::formats
