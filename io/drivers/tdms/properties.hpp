// What the properties of a TDMS file say about its samples.
#pragma once

#include "io/claims/description.hpp"
#include "io/drivers/tdms/metadata.hpp"

namespace framepipe::tdms {

/// Claims the axes, the start time, the scale and the unit of some channels of one group.
void describe_channels(const std::vector<const Object*>& channels, claims::Description& found);

}  // namespace framepipe::tdms
