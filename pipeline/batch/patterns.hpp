// What a path with wildcards matches, name by name: for listing it once, and for watching it.
#pragma once

#include <set>
#include <string>
#include <tuple>
#include <vector>

namespace framepipe {

struct InputPattern {
  std::string folder;              ///< Empty, or with a slash at its end. It holds no wildcard.
  std::vector<std::string> parts;  ///< Of the path below it, each a pattern, or ** for any number of folders.
  bool whole_folder = false;       ///< Whether the path named the folder, which gives only recordings.
};

/// `below` is the pattern of the paths in the folder.
InputPattern pattern_in(std::string folder, const std::string& below);

/// What the paths below some folder must be.
struct PatternRest {
  const InputPattern* pattern = nullptr;
  std::size_t next = 0;  ///< Of its parts.

  /// Whether the path so far matches.
  bool is_done() const { return next == pattern->parts.size(); }
  bool operator<(const PatternRest& other) const {
    return std::tie(pattern, next) < std::tie(other.pattern, other.next);
  }
};
using PatternRests = std::set<PatternRest>;

/// What an entry of a folder leaves of its rests. Hidden names, and so unfinished outputs, match no wildcard.
PatternRests rests_after(const PatternRests& rests, const std::string& folder, const std::string& name, bool is_folder);

/// Files, and folders that are one recording, in natural order.
std::vector<std::string> matches_of(const InputPattern& pattern);

}  // namespace framepipe
