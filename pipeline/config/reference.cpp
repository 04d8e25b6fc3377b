#include "pipeline/config/reference.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace framepipe {

void check_keys(const ConfigNode& map, const std::vector<std::string>& known, const std::string& owner,
                const char* what) {
  for (std::size_t i = 0; i < map.keys.size(); ++i) {
    const ConfigNode& key = map.keys[i];
    if (std::find(known.begin(), known.end(), key.text) != known.end()) continue;
    const bool bare = map.items[i].kind == ConfigNode::Kind::null;
    std::string message = fmt::format("unknown {} {}{}", what, in_quotes(key), suggestion(key.text, known));
    if (bare && i > 0 && key.text.find_first_of("0123456789") == 0) {
      message = fmt::format("the comma in {} separates entries; write decimals with a point, and lists in brackets",
                            in_quotes(map.items[i - 1].text + "," + key.text));
    } else if (bare && key.text.find_first_of(":=") != std::string::npos) {
      message = fmt::format("{} has no value; write 'key: value', with a space after the colon", in_quotes(key));
    }
    throw ConfigError(key.location, owner.empty() ? message : fmt::format("{}: {}", owner, message));
  }
}

const std::string& text_of(const ConfigNode& node, const std::string& what) {
  if (node.kind != ConfigNode::Kind::scalar || node.text.empty()) {
    throw ConfigError(node.location, fmt::format("{} must be text, not {}; quote text that starts with a bracket", what,
                                                 in_quotes(node)));
  }
  // The shell passes file names in any encoding, but in a config such bytes come from an escape or a wrong encoding.
  if (node.location.line > 0 && !node.binary && printable(node.text) != node.text) {
    throw ConfigError(node.location, fmt::format("{} {} holds a control character or is not UTF-8; save the config as "
                                                 "UTF-8, and write paths with / or in single quotes",
                                                 what, in_quotes(node)));
  }
  if (has_curly_quote(node.text)) {
    throw ConfigError(node.location, fmt::format("{} {} has curly quotes; use straight ones", what, in_quotes(node)));
  }
  return node.text;
}

Reference parse_reference(const ConfigNode& node) {
  check_keys(node, {"dataset", "attribute", "of", "column", "file", "unit"}, "a value from a file", "key");
  const ConfigNode* dataset = node.find("dataset");
  const ConfigNode* attribute = node.find("attribute");
  const ConfigNode* of = node.find("of");
  const ConfigNode* column = node.find("column");
  const int kinds = (dataset != nullptr ? 1 : 0) + (attribute != nullptr ? 1 : 0) + (column != nullptr ? 1 : 0);
  if (kinds != 1 || (attribute == nullptr && of != nullptr) || (column != nullptr && node.find("file") == nullptr)) {
    throw ConfigError(node.location,
                      "a value from a file is {dataset: PATH} or {attribute: NAME, of: PATH}, or from a text table "
                      "{file: PATH, column: NAME or NUMBER}");
  }
  Reference reference;
  if (column != nullptr) {
    reference.location.column = text_of(*column, "column");
  } else if (dataset != nullptr) {
    reference.location.object = text_of(*dataset, "dataset");
  } else {
    reference.location = {of != nullptr ? text_of(*of, "of") : "/", text_of(*attribute, "attribute")};
  }
  if (const ConfigNode* file = node.find("file")) reference.file = file->location.resolve(text_of(*file, "file"));
  if (const ConfigNode* unit = node.find("unit")) reference.unit = text_of(*unit, "unit");
  return reference;
}

}  // namespace framepipe
