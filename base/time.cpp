#include "base/time.hpp"

#include <fmt/chrono.h>

#include <chrono>
#include <cmath>

namespace framepipe {
namespace {

constexpr std::int64_t billion = 1'000'000'000;

/// Takes pieces off the front of a text. Parsers that follow a format have no optional parts, and take "202411" for a
/// date.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }
  bool at_digit() const { return !done() && rest_[0] >= '0' && rest_[0] <= '9'; }

  bool take_any(std::string_view characters) {
    if (done() || characters.find(rest_[0]) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool take_word(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  /// Exactly `digits` digits, whose value is at most `most`.
  bool take_number(int digits, int most, int& number) {
    number = 0;
    for (int i = 0; i < digits; ++i) {
      if (!at_digit()) return false;
      number = number * 10 + (rest_[0] - '0');
      rest_.remove_prefix(1);
    }
    return number <= most;
  }

 private:
  std::string_view rest_;
};

bool take_date(Scanner& text, std::int64_t& seconds) {
  int year = 0;
  int month = 0;
  int day = 0;
  if (!text.take_number(4, 9999, year)) return false;
  const bool dashes = text.take_any("-");
  if (!text.take_number(2, 12, month) || dashes != text.take_any("-") || !text.take_number(2, 31, day)) return false;
  const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
  if (date.ok()) seconds = std::chrono::sys_seconds(std::chrono::sys_days(date)).time_since_epoch().count();
  return date.ok();
}

bool take_clock(Scanner& text, std::int64_t& seconds, std::int64_t& nanoseconds) {
  int hour = 0;
  int minute = 0;
  int second = 0;
  if (!text.take_number(2, 23, hour)) return false;
  text.take_any(":");
  if (!text.take_number(2, 59, minute)) return false;
  if ((text.take_any(":") || text.at_digit()) && !text.take_number(2, 60, second)) return false;
  seconds += hour * 3600 + minute * 60 + second;
  if (!text.take_any(".,")) return true;
  if (!text.at_digit()) return false;
  int digit = 0;
  for (std::int64_t weight = billion / 10; text.take_number(1, 9, digit); weight /= 10) nanoseconds += digit * weight;
  return true;
}

bool take_zone(Scanner& text, std::int64_t& seconds) {
  text.take_any(" ");
  if (text.done() || text.take_any("Zz") || text.take_word("UTC")) return true;
  const bool east = text.take_any("+");
  int hours = 0;
  int minutes = 0;
  if ((!east && !text.take_any("-")) || !text.take_number(2, 23, hours)) return false;
  if ((text.take_any(":") || text.at_digit()) && !text.take_number(2, 59, minutes)) return false;
  const int offset = hours * 3600 + minutes * 60;
  seconds += east ? -offset : offset;
  return true;
}

std::optional<std::int64_t> checked_sum(std::int64_t seconds, std::int64_t nanoseconds) {
  __extension__ using Wide = __int128;
  const Wide sum = Wide{seconds} * billion + nanoseconds;
  if (sum < INT64_MIN || sum > INT64_MAX) return std::nullopt;
  return static_cast<std::int64_t>(sum);
}

}  // namespace

std::optional<std::int64_t> parse_time(std::string_view text) {
  Scanner scanner(text);
  std::int64_t seconds = 0;
  if (!take_date(scanner, seconds)) return std::nullopt;
  std::int64_t nanoseconds = 0;
  if (scanner.take_any("Tt ") && !take_clock(scanner, seconds, nanoseconds)) return std::nullopt;
  if (!take_zone(scanner, seconds) || !scanner.done()) return std::nullopt;
  return checked_sum(seconds, nanoseconds);
}

std::string format_time(std::int64_t nanoseconds) {
  const std::int64_t fraction = nanoseconds % billion;
  const std::time_t seconds = nanoseconds / billion - (fraction < 0 ? 1 : 0);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:09}Z", fmt::gmtime(seconds), (fraction + billion) % billion);
}

std::optional<std::int64_t> add_seconds(std::int64_t nanoseconds, double seconds) {
  if (!std::isfinite(seconds) || std::abs(seconds) > 2e10) return std::nullopt;
  const double whole = std::floor(seconds);
  return checked_sum(static_cast<std::int64_t>(whole) + nanoseconds / billion,
                     nanoseconds % billion + std::llround((seconds - whole) * 1e9));
}

}  // namespace framepipe
