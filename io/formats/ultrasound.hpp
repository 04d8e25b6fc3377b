// What the ultrasound formats share.
#pragma once

#include "io/formats/format.hpp"

namespace framepipe::formats {

/// Takes the x of each element from a table of positions, with elements along either dimension.
void set_elements(const Node& positions, bool elements_first, Description& found);

/// Sets the start of `sample` to the first transmit's initial time, and `delays` to what each transmit needs beyond
/// that. `arrivals` are the instants at which the waves pass the origin; either list may be empty or have one value.
void set_timing(const Node& initial_times, std::vector<double> arrivals, Description& found);

}  // namespace framepipe::formats
