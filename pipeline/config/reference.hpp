// Values that a config takes from a file: {dataset: PATH} or {attribute: NAME, of: PATH}, with an optional file
// and unit.
#pragma once

#include <functional>
#include <string>

#include "io/input.hpp"
#include "pipeline/config/node.hpp"

namespace framepipe {

struct Reference {
  std::string file;  ///< Empty: the input.
  ValueLocation location;
  std::string unit;  ///< Replaces the one that the file states.
};

/// Reads the value. An empty lookup stands for "no input yet": references are then checked for form only.
using Lookup = std::function<StoredValue(const Reference&)>;

/// Throws ConfigError unless the mapping is a reference.
Reference parse_reference(const ConfigNode& node);

/// Throws ConfigError, with a hint, if the mapping has a key that is not `known`. `what` is "key" or "option".
void check_keys(const ConfigNode& map, const std::vector<std::string>& known, const std::string& owner,
                const char* what);

/// A scalar that is fit to be a name or a path. `what` names it in messages.
const std::string& text_of(const ConfigNode& node, const std::string& what);

}  // namespace framepipe
