#include "base/units.hpp"

#include <doctest/doctest.h>

#include <numbers>

namespace framepipe {
namespace {

struct Known {
  const char* text;
  const char* base;
  double size;
};

void check(const std::optional<Unit>& found, const Known& known) {
  CAPTURE(known.text);
  CHECK(found.value_or(Unit{"none"}).base == known.base);
  CHECK(found.value_or(Unit{}).to_base(1) / known.size == doctest::Approx(1).epsilon(1e-14));
}

TEST_CASE("units in every spelling") {
  // clang-format off
  for (const Known& known : {Known{"ps", "s", 1e-12}, {"usec", "s", 1e-6}, {"\u00b5s", "s", 1e-6}, {"MS", "s", 1e-3},
           {"Milliseconds", "s", 1e-3}, {"nanoseconds", "s", 1e-9}, {"mins", "s", 60}, {"hours", "s", 3600}, {"days", "s", 86400},
           {"dm", "m", 0.1}, {"dam", "m", 10}, {"KM", "m", 1e3}, {"kilometres", "m", 1e3}, {"in", "m", 0.0254},
           {"Feet", "m", 0.3048}, {"khz", "Hz", 1e3}, {"mHz", "Hz", 1e-3}, {"MHZ", "Hz", 1e6}, {"ghz", "Hz", 1e9},
           {"1/ms", "Hz", 1e3}, {"MS/s", "Hz", 1e6}, {"samples per second", "Hz", 1}, {"/m", "1/m", 1},
           {"1 / km", "1/m", 1e-3}, {"m/ns", "m/s", 1e9}, {"km h-1", "m/s", 1 / 3.6}, {"mm*us**-1", "m/s", 1e3},
           {"us/ft", "s/m", 1e-6 / 0.3048}, {"degrees", "rad", std::numbers::pi / 180}, {"dB", "dB", 1}}) {
    check(parse_unit(known.text), known);
    check(parse_stored_unit(known.text), known);
  }
  // clang-format on
  for (const Known& known : {Known{"1 m", "m", 1}, {"100 ns", "s", 1e-7}, {"[mm]", "m", 1e-3}, {"1e-3s", "s", 1e-3}}) {
    check(parse_stored_unit(known.text), known);
    CHECK_FALSE(parse_unit(known.text));
  }
}

TEST_CASE("an unknown unit is no unit") {
  for (const char* text : {"", " ", "1", "cubit", "mhz", "Hs", "m/", "m^", "m^99", "months", "degC", "0 m", "kin"}) {
    CAPTURE(text);
    CHECK_FALSE(parse_stored_unit(text));
  }
}

}  // namespace
}  // namespace framepipe
