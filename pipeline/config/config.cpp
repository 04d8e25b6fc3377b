#include "pipeline/config/config.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <system_error>

#include "base/text.hpp"
#include "pipeline/config/arguments.hpp"
#include "pipeline/config/bind.hpp"
#include "pipeline/config/text_file.hpp"
#include "pipeline/config/wildcards.hpp"
#include "pipeline/config/yaml.hpp"
#include "pipeline/table_steps.hpp"

namespace framepipe {
namespace {

/// Reads one byte more than the limit, so that a larger file is noticed but never loaded.
std::string read_config(const std::string& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
  std::string bytes;
  std::array<char, 16384> piece{};
  while (file && bytes.size() <= most_config_bytes && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    bytes.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file.get()));
  }
  if (!file || std::ferror(file.get()) != 0) {
    throw UsageError(fmt::format("cannot read the config {}: {}; give the path of a YAML file", path,
                                 std::generic_category().message(errno)));
  }
  return bytes;
}

ConfigNode take(ConfigNode& root, const char* key) {
  const ConfigNode* found = root.find(key);
  ConfigNode value = found != nullptr ? *found : ConfigNode{ConfigNode::Kind::null, root.location};
  root.erase(key);
  return value;
}

/// Binds a section, then calls `convert`, and puts the place of the key before any OptionError from that.
template <class Section>
ConfigNode bind_section(Section& section, const ConfigNode& given, const char* name, const Lookup& lookup,
                        const std::function<void()>& convert) {
  OptionTable table;
  section.declare(table);
  ConfigNode resolved = bind_options(table, given, name, lookup);
  try {
    convert();
  } catch (const OptionError& error) {
    const ConfigNode* key = given.find(error.option());
    throw ConfigError((key != nullptr ? *key : given).location, fmt::format("{}: {}", name, error.what()));
  }
  return resolved;
}

void require_literal(const ConfigNode& section, const char* key) {
  const ConfigNode* value = section.find(key);
  if (value == nullptr || value->kind != ConfigNode::Kind::map) return;
  throw ConfigError(value->location, fmt::format("{} cannot be a mapping; quote text that starts with {{stem}}", key));
}

/// The folder that the path is relative to is no part of the pattern, whatever its name holds.
std::string output_pattern(const ConfigNode& section, const char* key, const std::string& text) {
  if (text.empty()) return "";
  const std::string path = section.find(key)->location.resolve(text);
  const std::size_t own = path.size() - text.size() + (text.starts_with("~/") ? 1 : 0);
  return literal_pattern(path.substr(0, own), output_wildcards) + path.substr(own);
}

/// Tells each look-up which samples its values are for.
Lookup for_samples(const Lookup& lookup, const std::string& dataset) {
  if (!lookup) return {};
  return [&lookup, &dataset](Reference reference) {
    reference.location.samples = dataset;
    return lookup(reference);
  };
}

/// What a config must say to mean exactly this file.
ConfigNode path_node(const std::string& path, std::string_view wildcards) {
  const bool misread = path.starts_with("~/") || has_curly_quote(path);
  return ConfigNode::scalar((misread ? "./" : "") + literal_pattern(path, wildcards));
}

/// Makes each `file:` relative to the current folder, as the history's other paths are.
void resolve_files(ConfigNode& node) {
  for (ConfigNode& item : node.items) resolve_files(item);
  if (const ConfigNode* file = node.find("file"); file != nullptr && file->kind == ConfigNode::Kind::scalar)
    node.set(ConfigNode::scalar("file"), path_node(file->location.resolve(file->text), ""));
}

void collect_files(const ConfigNode& node, std::vector<std::string>& files) {
  for (const ConfigNode& item : node.items) collect_files(item, files);
  if (const ConfigNode* file = node.find("file")) files.push_back(file->location.resolve(file->text));
}

/// Each entry of `outputs` as a whole config: its stages follow the shared ones, and its other keys are `output`.
std::vector<Config> configs_of_outputs(ConfigNode root) {
  constexpr std::size_t most_outputs = 256;
  const ConfigNode list = take(root, "outputs");
  if (list.kind == ConfigNode::Kind::null) return {};
  if (const ConfigNode* single = root.find("output"); single != nullptr && !single->keys.empty()) {
    throw ConfigError(single->keys.front().location,
                      fmt::format("output and outputs exclude each other; give {} in each entry of outputs",
                                  in_quotes(single->keys.front())));
  }
  if (list.kind != ConfigNode::Kind::list || list.items.empty() || list.items.size() > most_outputs) {
    throw ConfigError(list.location,
                      fmt::format("outputs must be a list of 1 to {} entries; start each with '- '", most_outputs));
  }
  std::vector<Config> configs;
  for (ConfigNode entry : list.items) {
    if (entry.kind != ConfigNode::Kind::map) {
      throw ConfigError(entry.location, fmt::format("an entry of outputs is a mapping such as {{stages: [abs], path: "
                                                    "out.h5}}, not {}",
                                                    in_quotes(entry)));
    }
    const ConfigNode own = take(entry, "stages");
    static_cast<void>(StageList(own));
    ConfigNode alone = root;
    ConfigNode stages = take(alone, "stages");
    stages.kind = ConfigNode::Kind::list;
    stages.items.insert(stages.items.end(), own.items.begin(), own.items.end());
    alone.set(ConfigNode::scalar("stages"), std::move(stages));
    alone.set(ConfigNode::scalar("output"), std::move(entry));
    configs.emplace_back(std::move(alone), std::vector<std::string>{});
  }
  return configs;
}

}  // namespace

Config::Config(ConfigNode root, const std::vector<std::string>& overrides) {
  if (root.kind != ConfigNode::Kind::map) {
    throw ConfigError(
        root.location,
        fmt::format("a config is a mapping with the keys input, stages and output, but this is {}", in_quotes(root)));
  }
  for (const std::string& assignment : overrides) root = with_override(std::move(root), assignment);
  tree_ = root;
  // Keys that start with "x-" are the user's own, as a place for anchors and remarks.
  for (const ConfigNode& key : std::vector(root.keys)) {
    if (key.text.starts_with("x-")) root.erase(key.text);
  }
  check_keys(root, {"version", "input", "precision", "stages", "output", "outputs"}, "", "key");
  root.erase("outputs");
  input_keys_ = take(root, "input");
  output_keys_ = take(root, "output");
  const ConfigNode stages = take(root, "stages");
  for (const char* key : {"path", "continuous", "gaps"}) require_literal(input_keys_, key);
  for (const char* key : {"path", "format", "plot", "tables", "every"}) require_literal(output_keys_, key);
  for (const char* key : {"version", "precision"}) require_literal(root, key);

  bind_section(top_, root, "", {}, [] {});
  bind_section(input_, input_keys_, "input", {}, [&] { input_.options(); });
  stages_ = StageList(stages);
  bind_section(output_, output_keys_, "output", {}, [&] { output_.options(Scalar::f32); });
  outputs_ = configs_of_outputs(tree_);
}

bool Config::has_own_step() const {
  return stages_.has_own_step() || std::ranges::any_of(outputs_, &Config::has_own_step);
}

std::vector<const Config*> Config::per_output() const {
  if (outputs_.empty()) return {this};
  std::vector<const Config*> configs;
  configs.reserve(outputs_.size());
  for (const Config& output : outputs_) configs.push_back(&output);
  return configs;
}

std::size_t Config::shared_stages() const {
  const ConfigNode* stages = tree_.find("stages");
  return stages != nullptr ? stages->items.size() : 0;
}

Config Config::load(const std::string& path, const std::vector<std::string>& overrides) {
  return {parse_config(read_config(path), {path, path.substr(0, path.rfind('/') + 1)}), overrides};
}

Config Config::from_arguments(const std::vector<std::string>& words, const std::vector<std::string>& overrides) {
  ConfigNode root;
  root.set(ConfigNode::scalar("stages"), stages_from_arguments(words));
  return {std::move(root), overrides};
}

ConfigNode Config::detached_tree() const {
  ConfigNode tree = tree_;
  resolve_files(tree);
  ConfigNode inputs{ConfigNode::Kind::list};
  for (const GivenPath& given : input_paths())
    inputs.items.push_back(path_node(given.location.resolve(given.text), ""));
  if (!inputs.items.empty())
    entry_at(tree, "input.path", {}) = inputs.items.size() == 1 ? inputs.items.front() : inputs;
  if (!output_path().empty()) entry_at(tree, "output.path", {}) = path_node(output_path(), "");
  if (!plot_path().empty()) entry_at(tree, "output.plot", {}) = path_node(plot_path(), "");
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    ConfigNode& entry = entry_at(tree, fmt::format("outputs.{}", i), {});
    const ConfigNode alone = outputs_[i].detached_tree();
    const ConfigNode& keys = *alone.find("output");
    for (std::size_t k = 0; k < keys.keys.size(); ++k) entry.set(keys.keys[k], keys.items[k]);
  }
  if (!tables_path().empty()) entry_at(tree, "output.tables", {}) = path_node(tables_path(), "");
  return tree;
}

std::vector<std::string> Config::named_files() const {
  std::vector<std::string> files;
  for (const char* key : {"input", "stages", "output", "outputs"}) {
    if (const ConfigNode* section = tree_.find(key)) collect_files(*section, files);
  }
  return files;
}

std::vector<GivenPath> Config::input_paths() const {
  std::vector<GivenPath> paths;
  paths.reserve(input_.path.size());
  for (const std::string& text : input_.path) paths.push_back({text, input_keys_.find("path")->location});
  return paths;
}

std::string Config::output_path() const { return output_pattern(output_keys_, "path", output_.path); }

std::string Config::plot_path() const {
  return plots() && lower_case(output_.plot) != "true" ? output_pattern(output_keys_, "plot", output_.plot) : "";
}

std::string Config::tables_path() const { return output_pattern(output_keys_, "tables", output_.tables); }

bool Config::plots() const {
  return (!output_.plot.empty() && lower_case(output_.plot) != "false") ||
         std::ranges::any_of(outputs_, &Config::plots);
}

std::int64_t Config::every() const { return std::llround(output_.every.value_or(0) * 1e9); }

bool Config::fixes_start_time() const {
  const ConfigNode* time = input_keys_.find("start_time");
  return time != nullptr && (time->kind == ConfigNode::Kind::scalar || time->find("file") != nullptr);
}

ResolvedInput Config::resolve_input(const Lookup& lookup) const {
  InputSection section;
  ResolvedInput result;
  ConfigNode given = input_keys_;
  given.erase("path");
  result.keys = bind_section(section, given, "input", for_samples(lookup, input_.dataset),
                             [&] { result.options = section.options(); });
  return result;
}

void Config::look_up_values(const ResolvedInput& input, const Lookup& lookup) const {
  OutputSection section;
  bind_section(section, output_keys_, "output", lookup, [] {});
  stages_.look_up(for_samples(lookup, input.options.dataset));
}

Recipe Config::recipe(const Signal& stored, const Decoding& decoding, const ResolvedInput& input, const Lookup& lookup,
                      std::optional<Scalar> precision, const PlanScope& scope) const {
  if (has_outputs()) {
    throw ConfigError(tree_.find("outputs")->location,
                      "a config with outputs has no single result; run it on files, or leave outputs out");
  }
  const Scalar scalar = precision.value_or(top_.precision_for(stored.type.scalar, decoding));
  Recipe recipe{Chain(stored, scalar, scope.place)};
  OutputSection section;
  ConfigNode output =
      bind_section(section, output_keys_, "output", lookup, [&] { recipe.output = section.options(scalar); });
  for (const char* key : {"path", "sync", "plot", "tables"}) output.erase(key);
  if (recipe.output.format.empty()) output.erase("format");
  output.set(ConfigNode::scalar("dtype"), ConfigNode::scalar(name_of(recipe.output.encoding.scalar)));

  recipe.settings.set(ConfigNode::scalar("version"), ConfigNode::scalar(std::to_string(top_.version)));
  recipe.settings.set(ConfigNode::scalar("input"), input.keys);
  recipe.settings.set(ConfigNode::scalar("precision"), ConfigNode::scalar(name_of(scalar)));
  recipe.settings.set(ConfigNode::scalar("stages"),
                      stages_.plan(recipe.chain, for_samples(lookup, input.options.dataset), scope.stages));
  recipe.settings.set(ConfigNode::scalar("output"), std::move(output));
  for (const ChainStep& step : recipe.chain.steps()) {
    for (const std::string& table : tables_of(step)) recipe.output.tables.push_back(table);
  }
  return recipe;
}

std::string Recipe::history(const std::vector<std::string>& inputs, const std::string& output_path) const {
  ConfigNode paths{ConfigNode::Kind::list};
  for (const std::string& input : inputs) paths.items.push_back(path_node(input, input_wildcards));
  std::string text = "# framepipe " FRAMEPIPE_VERSION "\n";
  for (std::size_t i = 0; i < settings.keys.size(); ++i) {
    const std::string& key = settings.keys[i].text;
    ConfigNode value = settings.items[i];
    resolve_files(value);
    if (key == "input") value.set(ConfigNode::scalar("path"), inputs.size() == 1 ? paths.items.front() : paths);
    if (key == "output" && !output_path.empty())
      value.set(ConfigNode::scalar("path"), path_node(output_path, output_wildcards));
    if (key == "stages" && !value.items.empty()) {
      text += "stages:\n";
      for (const ConfigNode& stage : value.items) {
        text += fmt::format("  - {}: {}\n", stage.keys.front().text, to_yaml(stage.items.front()));
      }
    } else {
      text += fmt::format("{}: {}\n", key, to_yaml(value));
    }
  }
  return text;
}

}  // namespace framepipe
