// What a zea scan tells of its transmits: their shape, direction and timing.
#pragma once

#include "io/formats/ultrasound.hpp"

namespace framepipe::formats {

/// Empty if the scan tells nothing of them.
std::vector<Transmit> zea_transmits(const Node& scan, const Probe& probe);

}  // namespace framepipe::formats
