// Parses YAML into a tree, within limits, and refuses what yaml-cpp would silently misread.
#pragma once

#include <string_view>

#include "pipeline/config/node.hpp"

namespace framepipe {

/// A whole config, as saved. Aliases and merge keys are expanded.
ConfigNode parse_config(std::string_view bytes, const Document& document);

/// The VALUE of KEY=VALUE on the command line. Text that starts with no bracket or quote is taken as it is, so that
/// patterns and dataset names need no second layer of quotes.
ConfigNode parse_argument(const std::string& text, const Location& location);

}  // namespace framepipe
