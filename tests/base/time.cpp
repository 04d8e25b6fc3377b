#include "base/time.hpp"

#include <doctest/doctest.h>

#include "base/epoch.hpp"

namespace framepipe {

TEST_CASE("times are read in the forms that files use") {
  constexpr std::int64_t instant = 1'709'618'828'250'000'000;
  for (const char* text : {"2024-03-05T06:07:08.25Z", "2024-03-05 06:07:08,250", "2024-03-05T07:37:08.25+01:30",
                           "2024-03-04T23:07:08.25-0700", "20240305T060708.2500000004Z", "2024-03-05 06:07:08.25 UTC",
                           "2024-03-05t08:07:08.25+02"}) {
    CAPTURE(text);
    CHECK(parse_time(text) == instant);
  }
  CHECK(parse_time("1970-01-02") == 86'400'000'000'000);
}

TEST_CASE("other text is not a time") {
  for (const char* text :
       {"", "2024", "2023-02-29", "2024-13-01", "2024-01-00", "2024-0101", "2024-01-01T24:00", "2024011", "202411",
        "2024-01-01 10", "2024-01-01T10:00 02", "2024-01-01T10:60", "2024-01-01T10:00:61", "2024-01-01T10:00+",
        "2024-01-01T10:00Zx", "1600-01-01", "2263-01-01"}) {
    CAPTURE(text);
    CHECK_FALSE(parse_time(text).has_value());
  }
}

TEST_CASE("epochs may leave out zeros, parts and the zone's sign") {
  const auto same = [](const char* epoch, const char* time) {
    CAPTURE(epoch);
    CHECK(parse_epoch(epoch) == static_cast<long double>(parse_time(time).value_or(-1)));
  };
  for (const char* text :
       {"2020", "2020-1", "2020-1-1", "20200101", "2020-01-01 UTC", "2020-01-01T00Z", "2020-01-01 0:0:0."})
    same(text, "2020-01-01");
  for (const char* zone : {"-6", "-6:00", "-600", "-0600", " -06:00", " UTC-6"})
    same((std::string("2020-01-01 1:2:3.5") + zone).c_str(), "2020-01-01T07:02:03.5");
  same("2020-01-01 06:30:00 1:30", "2020-01-01T05:00");
  same("2016-12-31 23:59:60", "2017-01-01");
  CHECK(parse_epoch("1582-10-04 23:59:60") == parse_epoch("1582-10-15"));
  CHECK(parse_epoch("1500-02-29").has_value());
  for (const char* text : {"", "launch", "2020-02-30", "2020-01-01 noon"}) CHECK_FALSE(parse_epoch(text).has_value());
}

TEST_CASE("times survive formatting to the nanosecond") {
  CHECK(format_time(-1) == "1969-12-31T23:59:59.999999999Z");
  for (const std::int64_t instant : {INT64_MIN, std::int64_t{0}, std::int64_t{1'654'356'464'800'325'476}, INT64_MAX}) {
    CHECK(parse_time(format_time(instant)) == instant);
  }
}

TEST_CASE("adding seconds keeps nanoseconds and notices overflow") {
  CHECK(add_seconds(1'654'356'464'800'325'476, -0.5) == 1'654'356'464'300'325'476);
  CHECK_FALSE(add_seconds(INT64_MAX, 1).has_value());
  CHECK_FALSE(add_seconds(0, 1e300).has_value());
}

}  // namespace framepipe
