// Coordinates whose unit may count from a date, as in "milliseconds since 2024-05-01".
#pragma once

#include "io/claims/description.hpp"

namespace framepipe::claims {

/// `list` in its unit, and with its epoch. A date that is no real instant is set aside in `found`.
Series in_cf_units(const Series& list, const std::string& units, const std::string& calendar, Description& found);

}  // namespace framepipe::claims
