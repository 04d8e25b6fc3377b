#include "pipeline/config/node.hpp"

#include <fmt/format.h>
#include <yaml-cpp/binary.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"
#include "io/input.hpp"
#include "io/standard_stream.hpp"

namespace framepipe {
namespace {

std::string prefix(const Location& location) {
  if (!location.document || location.document->name.empty()) return "";
  return (location.line == 0 ? location.document->name : location.in_file()) + ": ";
}

std::string scalar_yaml(const std::string& text) {
  constexpr std::string_view harmless = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+- ";
  const bool plain = !text.empty() && text.find_first_not_of(harmless) == std::string::npos && text.front() != ' ' &&
                     text.back() != ' ' && text != "-" && !text.starts_with("- ") && !text.starts_with("---") &&
                     !text.starts_with("...") && lower_case(text) != "null";
  if (plain && text != "off") return text;  // PyYAML takes that option's name for false.
  // YAML's escapes name characters, and cannot spell bytes that are not UTF-8.
  if (printable(text) != text) {
    return "!!binary " + YAML::EncodeBase64(reinterpret_cast<const unsigned char*>(text.data()), text.size());
  }
  std::string escaped;
  for (const char c : text) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c;
  }
  return '"' + escaped + '"';
}

std::string numbers_yaml(const StoredValue& value) {
  std::vector<std::string> items;
  for (std::size_t i = 0; i < value.numbers.size(); ++i) {
    const std::string imaginary = value.imaginary.empty() ? "" : fmt::format("{:+}j", value.imaginary[i]);
    items.push_back(fmt::format("{}{}", value.numbers[i], imaginary));
  }
  if (value.shape.size() < 2) return fmt::format("[{}]", fmt::join(items, ", "));
  std::vector<std::string> rows;
  for (auto row = items.begin(); row != items.end(); row += value.shape.back()) {
    rows.push_back(fmt::format("[{}]", fmt::join(row, row + value.shape.back(), ", ")));
  }
  return fmt::format("[{}]", fmt::join(rows, ", "));
}

std::size_t place_of(const ConfigNode& map, std::string_view key) {
  const auto found = std::find_if(map.keys.begin(), map.keys.end(), [&](const ConfigNode& k) { return k.text == key; });
  return static_cast<std::size_t>(found - map.keys.begin());
}

}  // namespace

std::string Location::resolve(const std::string& path) const {
  const char* home = std::getenv("HOME");
  if (path.starts_with("~/") && home != nullptr) return home + path.substr(1);
  const bool relative = !path.empty() && !is_standard_stream(path) && path.front() != '/';
  return relative && document && !document->folder.empty() ? document->folder + path : path;
}

std::string Location::in_file() const {
  return document && line > 0 ? fmt::format("{}:{}:{}", document->name, line, column) : "";
}

ConfigError::ConfigError(const Location& location, const std::string& message)
    : UsageError(prefix(location) + message), location_(location) {}

const ConfigNode* ConfigNode::find(std::string_view key) const {
  const std::size_t place = place_of(*this, key);
  return place < keys.size() ? &items[place] : nullptr;
}

ConfigNode& ConfigNode::set(const ConfigNode& key, ConfigNode value) {
  kind = Kind::map;
  const std::size_t place = place_of(*this, key.text);
  if (place == keys.size()) {
    keys.emplace_back();
    items.emplace_back();
  }
  keys[place] = key;
  return items[place] = std::move(value);
}

void ConfigNode::erase(std::string_view key) {
  const std::size_t place = place_of(*this, key);
  if (place == keys.size()) return;
  keys.erase(keys.begin() + static_cast<std::ptrdiff_t>(place));
  items.erase(items.begin() + static_cast<std::ptrdiff_t>(place));
}

std::string to_yaml(const ConfigNode& node) {
  if (node.kind == ConfigNode::Kind::null) return "null";
  if (node.kind == ConfigNode::Kind::scalar) return scalar_yaml(node.text);
  if (node.numbers) return numbers_yaml(*node.numbers);
  const bool map = node.kind == ConfigNode::Kind::map;
  std::string text = map ? "{" : "[";
  for (std::size_t i = 0; i < node.items.size(); ++i) {
    if (i > 0) text += ", ";
    if (map) text += scalar_yaml(node.keys[i].text) + ": ";
    text += to_yaml(node.items[i]);
  }
  return text + (map ? "}" : "]");
}

bool has_curly_quote(std::string_view text) { return text.starts_with("\u201c") || text.starts_with("\u2018"); }

std::string in_quotes(const std::string& text) {
  constexpr std::size_t longest = 100;
  return "'" + printable(text.substr(0, longest)) + (text.size() > longest ? "...'" : "'");
}

std::string in_quotes(const ConfigNode& node) {
  if (node.kind == ConfigNode::Kind::scalar) return in_quotes(node.text);
  return node.kind == ConfigNode::Kind::null ? "nothing" : node.kind == ConfigNode::Kind::list ? "a list" : "a mapping";
}

std::string suggestion(const std::string& name, const std::vector<std::string>& known) {
  if (known.empty()) return "; there are none";
  if (known.size() == 1) return fmt::format("; the only one is '{}'", known.front());
  const std::string nearest = nearest_name(name, known), all = fmt::format("Known: {}", fmt::join(known, ", "));
  if (!resembles(name, nearest)) return ". " + all;  // 'frame' for 'time' would run, and be wrong.
  return fmt::format("; did you mean '{}'?{}", nearest, known.size() <= 12 ? " " + all : "");
}

}  // namespace framepipe
