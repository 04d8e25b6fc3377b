#include "pipeline/config/arguments.hpp"

#include <fmt/core.h>

#include "base/setting.hpp"
#include "base/text.hpp"
#include "pipeline/config/stage_list.hpp"
#include "pipeline/config/yaml.hpp"

namespace framepipe {
namespace {

constexpr std::size_t most_key_parts = 8;

Location named_location(std::string name) { return {std::make_shared<const Document>(Document{std::move(name), ""})}; }

std::vector<std::string> key_parts(const std::string& key, const Location& location) {
  std::vector<std::string> parts(1);
  for (const char c : key) {
    if (c == '.') {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  for (const std::string& part : parts) {
    if (part.empty() || parts.size() > most_key_parts) {
      throw ConfigError(location, in_quotes(key) + " is not a key such as input.sample_rate or stages.0.low");
    }
  }
  return parts;
}

std::string stage_name(const ConfigNode& entry) {
  return lower_case(entry.keys.empty() ? entry.text : entry.keys.front().text);
}

/// The entry that `part` names by its place, or in the list of stages by its name.
ConfigNode& list_entry(ConfigNode& list, const std::string& part, const Location& location) {
  std::vector<ConfigNode*> found;
  for (std::size_t i = 0; i < list.items.size(); ++i) {
    if (part == std::to_string(i)) return list.items[i];
    if (lower_case(part) == stage_name(list.items[i])) found.push_back(&list.items[i]);
  }
  if (found.size() == 1) return *found.front();
  throw ConfigError(location, fmt::format("{} names {} of the list's {} entries; give a place, counted from 0",
                                          in_quotes(part), found.empty() ? "none" : "several", list.items.size()));
}

ConfigNode& stage_options(ConfigNode& entry, const Location& location) {
  if (entry.kind == ConfigNode::Kind::scalar)
    entry.set(ConfigNode::scalar(entry.text, entry.location), {ConfigNode::Kind::null, location});
  return entry.keys.size() == 1 ? entry.items.front() : entry;
}

ConfigNode& map_entry(ConfigNode& map, const std::string& key, const Location& location) {
  if (map.kind == ConfigNode::Kind::scalar) map = {ConfigNode::Kind::map, location};
  for (std::size_t i = 0; i < map.keys.size(); ++i) {
    if (map.keys[i].text == key) return map.items[i];
  }
  return map.set(ConfigNode::scalar(key, location), {ConfigNode::Kind::null, location});
}

}  // namespace

ConfigNode stages_from_arguments(const std::vector<std::string>& words) {
  ConfigNode list{ConfigNode::Kind::list};
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos) {
      list.items.emplace_back().set(ConfigNode::scalar(word), {ConfigNode::Kind::map});
      continue;
    }
    if (list.items.empty()) {
      throw UsageError(fmt::format("{} comes before any stage; name the stage first, or use {} for a config key",
                                   in_quotes(word), setting("set")));
    }
    ConfigNode& options = list.items.back().items.front();
    const std::string key = word.substr(0, equals);
    const std::string stage = stage_name(list.items.back());
    if (options.find(key) != nullptr) {
      throw UsageError(fmt::format("{}: {} is given twice; keep one of the two", stage, in_quotes(key)));
    }
    try {
      options.set(ConfigNode::scalar(key), parse_argument(word.substr(equals + 1), {}));
    } catch (const ConfigError& error) {
      throw UsageError(fmt::format("{}: {}: {}", stage, in_quotes(word), error.what()));
    }
  }
  return list;
}

ConfigNode& entry_at(ConfigNode& config, const std::string& key, const Location& location) {
  const std::vector<std::string> parts = key_parts(key, location);
  ConfigNode* node = &config;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::string& part = parts[i];
    if (i == 1 && parts[0] == "input" && (part.ends_with("_rate") || part.ends_with("_step"))) {
      // A rate and a step say the same thing, so either one replaces both.
      node->erase(part.substr(0, part.size() - 4) + (part.ends_with("_rate") ? "step" : "rate"));
    }
    const bool in_stages = (i == 1 || (i == 3 && parts[0] == "outputs")) && parts[i - 1] == "stages";
    if (node->kind != ConfigNode::Kind::list && !in_stages) {
      node = &map_entry(*node, part, location);
      continue;
    }
    node = &list_entry(*node, part, location);
    if (in_stages && i + 1 < parts.size()) {
      if (i + 2 < parts.size() && lower_case(parts[i + 1]) == stage_name(*node)) ++i;
      node = &stage_options(*node, location);
    }
  }
  return *node;
}

ConfigNode with_override(ConfigNode config, const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos) {
    throw UsageError(fmt::format("{} takes KEY=VALUE, such as input.sample_rate=1000, not {}", setting("set"),
                                 in_quotes(assignment)));
  }
  const std::string key = assignment.substr(0, equals);
  const Location location = named_location(setting("set", key));
  ConfigNode& entry = entry_at(config, key, location);
  entry = parse_argument(assignment.substr(equals + 1), location);
  return config;
}

Chain chain_from_arguments(const std::vector<std::string>& words, const Signal& stored, Scalar precision) {
  Chain chain(stored, precision);
  StageList(stages_from_arguments(words)).plan(chain, [](const Reference&) -> StoredValue {
    throw UsageError("there is no input file; give the value itself");
  });
  return chain;
}

}  // namespace framepipe
