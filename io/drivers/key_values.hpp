// Headers that are lines of text, each with a key and its value.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "io/claims/description.hpp"
#include "io/posix.hpp"

namespace framepipe {

class KeyValues {
 public:
  /// Lines without the `separator` are passed over. Keys match in any case, and the first of a name counts.
  KeyValues(const OpenFile& file, char separator);

  const std::string& path() const { return path_; }

  /// Empty if the key is absent.
  std::string text(const std::string& key) const;

  /// Nothing if the key is absent. Refuses a value that is no number.
  std::optional<double> number(const std::string& key) const;
  claims::Fact fact(const std::string& key) const { return {number(key), key}; }

  /// Likewise for a whole number from 0 on.
  std::optional<Index> count(const std::string& key) const;
  /// Refuses a header without it.
  Index required_count(const std::string& key) const;

 private:
  std::string path_;
  std::map<std::string, std::string> values_;
};

/// Refuses a file with fewer `traces` than the header's `key` states, and adds a note if it has more.
void compare_traces(const std::string& path, Index traces, const KeyValues& header, const std::string& key,
                    claims::Description& found);

}  // namespace framepipe
