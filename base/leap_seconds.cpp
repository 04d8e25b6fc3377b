#include "base/leap_seconds.hpp"

#include <algorithm>
#include <array>
#include <ctime>

namespace framepipe {

int leap_seconds(double seconds_since_1970) {
  // The year and month at whose start the difference grew by one. It was 10 at the first.
  constexpr std::array months{197201, 197207, 197301, 197401, 197501, 197601, 197701, 197801, 197901, 198001,
                              198107, 198207, 198307, 198507, 198801, 199001, 199101, 199207, 199307, 199407,
                              199601, 199707, 199901, 200601, 200901, 201207, 201507, 201701};
  const auto passed = std::ranges::count_if(months, [&](int month) {
    std::tm start{.tm_mday = 1, .tm_mon = month % 100 - 1, .tm_year = month / 100 - 1900};
    return static_cast<double>(timegm(&start)) <= seconds_since_1970;
  });
  return passed == 0 ? 0 : 9 + static_cast<int>(passed);
}

}  // namespace framepipe
