#include "pipeline/config/memory_size.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/setting.hpp"
#include "base/text.hpp"

namespace framepipe {

Index parse_memory(const std::string& text) {
  double size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  std::string suffix = lower_case({end, text.data() + text.size()});
  suffix.erase(0, suffix.find_first_not_of(' '));
  const std::size_t prefix = suffix.empty() ? std::string_view::npos : std::string_view("kmgt").find(suffix.front());
  if (prefix != std::string_view::npos) {
    size = std::ldexp(size, 10 * static_cast<int>(prefix + 1));
    suffix.erase(0, suffix.substr(1) == "ib" ? 2 : 1);
  }
  if (error != std::errc() || !(suffix.empty() || suffix == "b") || !(size >= 65536 && size < 1e18)) {
    throw UsageError(
        fmt::format("{} takes a size of at least 64K, such as 512M or 8G, not '{}'", setting("memory"), text));
  }
  return static_cast<Index>(size);
}

}  // namespace framepipe
