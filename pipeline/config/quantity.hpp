// Numbers and units as people write them, read the same way in every locale.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace framepipe {

struct Quantity {
  double value = 0;  ///< Finite, in the unit without its prefix.
  std::string unit;  ///< "s", "m", "Hz", "1/m", "m/s", "rad", "dB", or empty.
  std::optional<double> imaginary;
  std::optional<std::int64_t> integer;  ///< Exact, if written as a bare whole number.
  std::optional<std::int64_t> instant;  ///< Instead of a value, where an option takes one.
};

/// Reads "12", "1e3", "5MHz", "0.3 mm" or "1-2j". Throws UsageError with the cause and the remedy.
Quantity parse_quantity(std::string_view text);

}  // namespace framepipe
