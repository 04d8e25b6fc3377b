// Keeps names apart from patterns. In a path, a special character between brackets stands for itself: "a[*].h5".
#pragma once

#include <string>
#include <string_view>

namespace framepipe {

inline constexpr std::string_view input_wildcards = "*?[";
inline constexpr std::string_view output_wildcards = "*{";

/// The pattern that means exactly `name`.
inline std::string literal_pattern(std::string_view name, std::string_view wildcards) {
  std::string pattern;
  for (const char c : name)
    pattern += wildcards.find(c) == std::string_view::npos ? std::string{c} : std::string{'[', c, ']'};
  return pattern;
}

}  // namespace framepipe
