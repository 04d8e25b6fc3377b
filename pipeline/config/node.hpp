// The tree that a config or a command line is parsed into. Every node knows where it was written.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace framepipe {

struct StageInfo;
struct StoredValue;

/// A config file, or an argument of the command line.
struct Document {
  std::string name;    ///< Starts each message; may be empty.
  std::string folder;  ///< What its paths are relative to; empty for the current folder.
};

struct Location {
  std::shared_ptr<const Document> document;
  int line = 0;  ///< From 1; 0 on the command line.
  int column = 0;

  /// `path` as seen from the current folder. A leading "~/" is the home folder.
  std::string resolve(const std::string& path) const;
  /// "file:line:column"; empty on the command line.
  std::string in_file() const;
};

/// Its message starts with "file:line:column: " if the cause is in a file.
class ConfigError : public UsageError {
 public:
  ConfigError(const Location& location, const std::string& message);
  const Location& location() const { return location_; }

 private:
  Location location_;
};

struct ConfigNode {
  enum class Kind : std::uint8_t { null, scalar, list, map };

  Kind kind = Kind::null;
  Location location;
  std::string text;               ///< A scalar as written, less its quotes. "null" for a null that was spelled out.
  std::vector<ConfigNode> keys;   ///< Of a map: scalars, each once.
  std::vector<ConfigNode> items;  ///< The entries of a list, or the values of a map.
  bool binary = false;            ///< Written as `!!binary`, so that it may hold any bytes.
  /// Of a scalar or a list without items, if a program gave numbers. They are bound as they are, and never parsed.
  std::shared_ptr<const StoredValue> numbers;
  std::shared_ptr<const StageInfo> stage;  ///< Of a stage's name, if it is a caller's own.

  static ConfigNode scalar(std::string text, Location location = {}) {
    return {Kind::scalar, std::move(location), std::move(text)};
  }

  /// Null if this is no map, or lacks the key.
  const ConfigNode* find(std::string_view key) const;
  /// Adds or replaces an entry of a map, and returns the stored value.
  ConfigNode& set(const ConfigNode& key, ConfigNode value);
  void erase(std::string_view key);
};

/// One line of YAML that parses back to the same tree.
std::string to_yaml(const ConfigNode& node);

/// Whether `text` starts with a quote of the kind that word processors put in.
bool has_curly_quote(std::string_view text);

/// "'abc'", "a list": for messages.
std::string in_quotes(const ConfigNode& node);
std::string in_quotes(const std::string& text);

/// The end of a message about an unknown name: a known one that is near, and all if they are few or none is.
std::string suggestion(const std::string& name, const std::vector<std::string>& known);

}  // namespace framepipe
