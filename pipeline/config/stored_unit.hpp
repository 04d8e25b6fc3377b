// The units that files state beside the values that a config takes from them.
#pragma once

#include "base/units.hpp"
#include "io/input.hpp"

namespace framepipe {

/// Also knows the words that files have for no unit at all. Nothing for an unknown one.
std::optional<Unit> unit_named(const std::string& text);

/// The ISO 8601 text of a count such as "hours since 2020-01-01". Nothing if the unit names no epoch. Throws UsageError
/// if it names one that cannot be read.
std::optional<std::string> instant_in(const StoredValue& value);

/// What turns a level in the unit `from` into one in `to`. It is 1 unless both are known, and nothing if they are units
/// of different quantities.
std::optional<Unit> level_ratio(const std::string& from, const std::string& to);

}  // namespace framepipe
