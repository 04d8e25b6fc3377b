// The dates that units count from, as in "seconds since 1992-10-8 15:15:42.5 -6:00".
#pragma once

#include <optional>
#include <string_view>

namespace framepipe {

/// Nanoseconds since 1970 in UTC, back to the year 1. `calendar` is a lower-case name of the CF conventions, or empty.
/// Nothing for the calendars of climate models, whose dates are no real instants.
std::optional<long double> parse_epoch(std::string_view text, std::string_view calendar = "");

}  // namespace framepipe
