#include "io/drivers/companions.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/drivers/fields.hpp"

namespace framepipe {
namespace {

std::string written_suffix(const std::string& path) {
  return std::filesystem::path(path.substr(0, path.find_last_not_of('/') + 1)).extension().string();
}

std::string with_suffix(const std::string& path, const std::string& suffix) {
  return path.substr(0, path.size() - written_suffix(path).size()) + suffix;
}

char upper_case(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; }

/// The likeliest first: in the case of the suffix of `path`. To list the folder instead would make a batch quadratic.
std::vector<std::string> spellings(std::string_view suffix, const std::string& path) {
  constexpr std::size_t most_mixed_letters = 4;
  std::vector<std::string> all(2, std::string(suffix));
  std::ranges::transform(suffix, all[written_suffix(path) == suffix_of(path) ? 1 : 0].begin(), upper_case);
  const std::size_t letters = suffix.size() - 1 <= most_mixed_letters ? suffix.size() - 1 : 1;
  for (std::size_t capitals = 1; capitals < std::size_t{1} << letters; ++capitals) {
    std::string& mixed = all.emplace_back(suffix);
    for (std::size_t i = 0; i < letters; ++i) {
      if ((capitals >> i & 1U) != 0) mixed[i + 1] = upper_case(mixed[i + 1]);
    }
  }
  return all;
}

}  // namespace

std::string suffix_of(const std::string& path) { return lower_case(written_suffix(path)); }

std::optional<std::string> find_companion(const std::string& path, Suffixes suffixes) {
  if (std::ranges::count(suffixes, suffix_of(path)) > 0) return path;
  for (const std::string_view suffix : suffixes) {
    for (const std::string& spelling : spellings(suffix, path)) {
      if (std::string other = with_suffix(path, spelling); ::access(other.c_str(), F_OK) == 0) return other;
    }
  }
  return std::nullopt;
}

std::string require_companion(const std::string& path, Suffixes suffixes, const char* content) {
  if (const std::optional<std::string> found = find_companion(path, suffixes)) return *found;
  std::string names;
  for (const std::string_view suffix : suffixes) {
    names += (names.empty() ? "" : " or ") + with_suffix(path, spellings(suffix, path).front());
  }
  refuse_missing_companion(path, names, content);
}

void refuse_missing_companion(const std::string& path, const std::string& companion, const char* content) {
  throw RunError(fmt::format("{}: its companion {}, which holds {}, is missing. Copy it from the same source.", path,
                             printable(companion), content));
}

std::string read_text(const OpenFile& file) {
  constexpr std::string_view mark = "\xef\xbb\xbf";
  std::string text = read_bytes(file, 0, file.size(), "a description");
  return text.erase(0, text.starts_with(mark) ? mark.size() : 0);
}

}  // namespace framepipe
