// What a fibre's interrogator states that no stage uses, but `layout: prodml` passes on.
#pragma once

#include "base/text.hpp"
#include "io/claims/description.hpp"

namespace framepipe::claims {

inline constexpr const char* gauge_length_key = "gauge_length";
inline constexpr const char* quantity_key = "quantity";

/// Without a unit it is in metres.
inline void claim_gauge_length(const Fact& length, Description& found) {
  if (!(length.value > 0) || length.unit.value_or("m") != "m") return;
  found.claims.record({gauge_length_key, *length.value, "m", length.origin});
}

/// The name of what the values measure, such as "Strain rate".
inline void claim_quantity(const std::string& name, const std::string& origin, Description& found) {
  if (!is_placeholder(name)) found.claims.record({quantity_key, printable(name), "", origin});
}

}  // namespace framepipe::claims
