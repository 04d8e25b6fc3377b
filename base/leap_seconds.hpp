// Between UTC and the clocks that count leap seconds.
#pragma once

namespace framepipe {

/// The seconds by which atomic time is ahead of UTC. 0 before 1972.
int leap_seconds(double seconds_since_1970);

}  // namespace framepipe
