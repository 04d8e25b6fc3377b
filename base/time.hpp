// Instants, as nanoseconds since 1970 in UTC, and their ISO 8601 text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace framepipe {

/// Reads "2024-05-01T12:30:00.25+02:00". The time, its seconds and the zone (then UTC) may be left out, a blank may
/// stand for the "T", and the compact form "20240501T123000Z" works too. Accepts any bytes.
/// Gives nothing for other text, and for instants that 64 bits cannot hold (before 1678 or after 2261).
std::optional<std::int64_t> parse_time(std::string_view text);

/// "2024-05-01T10:30:00.250000000Z".
std::string format_time(std::int64_t nanoseconds);

/// The instant `seconds` after `nanoseconds`, to the nearest nanosecond; nothing if that is out of range.
std::optional<std::int64_t> add_seconds(std::int64_t nanoseconds, double seconds);

}  // namespace framepipe
