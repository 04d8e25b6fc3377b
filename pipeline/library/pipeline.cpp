#include "io/standard_stream.hpp"
#include "pipeline/config/arguments.hpp"
#include "pipeline/config/yaml.hpp"
#include "pipeline/library/entry.hpp"
#include "pipeline/library/internals.hpp"
#include "pipeline/watch/watch.hpp"

namespace framepipe {
namespace {

ConfigNode entry_of(const ConfigNode& tree, const char* key, ConfigNode::Kind kind) {
  const ConfigNode* found = tree.find(key);
  return found != nullptr && found->kind == kind ? *found : ConfigNode{kind};
}

ConfigNode stages_of(const ConfigNode& tree) { return entry_of(tree, "stages", ConfigNode::Kind::list); }

Config with_entry(ConfigNode tree, const char* key, ConfigNode value) {
  tree.set(ConfigNode::scalar(key), std::move(value));
  return {std::move(tree), {}};
}

}  // namespace

Pipeline::Pipeline(const std::function<Config()>& make) : config_(std::make_shared<const Config>(as_run({}, make))) {}

Pipeline::Pipeline() : Pipeline(parse({})) {}

Pipeline Pipeline::load(const std::string& path, const std::vector<std::string>& overrides) {
  return Pipeline([&] { return Config::load(path, overrides); });
}

Pipeline Pipeline::parse(const std::vector<std::string>& words, const std::vector<std::string>& overrides) {
  return Pipeline([&] { return Config::from_arguments(words, overrides); });
}

Pipeline Pipeline::appended(const ConfigNode& name, const Options& options) const {
  return Pipeline([&] {
    ConfigNode stages = stages_of(config_->tree());
    stages.items.emplace_back().set(name, *Value(options).node_);
    return with_entry(config_->tree(), "stages", std::move(stages));
  });
}

Pipeline Pipeline::then(const std::string& stage, const Options& options) const {
  return appended(ConfigNode::scalar(stage), options);
}

Pipeline Pipeline::map(StepFunction function, const Options& margin) const {
  ConfigNode name = ConfigNode::scalar("map");
  name.stage = std::make_shared<const StageInfo>(as_run({}, [&] { return own_step(std::move(function)); }));
  return appended(name, margin);
}

Pipeline Pipeline::with(const std::string& section, const Options& keys) const {
  if (keys.empty()) return *this;
  return Pipeline([&] {
    ConfigNode tree = config_->tree();
    for (const auto& [key, value] : keys) entry_at(tree, section + key, {}) = *value.node_;
    if (section == "input.") {
      // A rate replaces an earlier step, but given together they are for the config to refuse.
      ConfigNode& input = entry_at(tree, "input", {});
      for (const auto& [key, value] : keys) {
        if (key.ends_with("_rate") || key.ends_with("_step")) input.set(ConfigNode::scalar(key), *value.node_);
      }
    }
    return Config(std::move(tree), {});
  });
}

Pipeline Pipeline::set(const std::string& key, const Value& value) const { return with("", {{key, value}}); }

Pipeline Pipeline::branch(const Pipeline& output) const {
  return Pipeline([&] {
    const ConfigNode& own = output.config_->tree();
    for (const char* key : {"input", "precision", "outputs"}) {
      if (own.find(key) == nullptr) continue;
      throw UsageError(std::string("a branch has only stages and output keys, but this one has ") + key +
                       "; set that on the pipeline that it branches from");
    }
    ConfigNode outputs = entry_of(config_->tree(), "outputs", ConfigNode::Kind::list);
    outputs.items.push_back(entry_of(own, "output", ConfigNode::Kind::map));
    outputs.items.back().set(ConfigNode::scalar("stages"), stages_of(own));
    return with_entry(config_->tree(), "outputs", std::move(outputs));
  });
}

std::string Pipeline::to_yaml() const {
  if (config_->has_own_step()) throw Error(Error::Kind::config, "a chain with a map has no YAML; leave the map out");
  return framepipe::to_yaml(config_->detached_tree()) + '\n';
}

std::string Pipeline::output_path() const {
  for (const Config* each : config_->per_output()) {
    if (is_standard_stream(each->output_path())) return each->output_path();
  }
  return config_->output_path();
}

bool Pipeline::plots() const { return config_->plots(); }

Recording Pipeline::operator()(const ArrayView& array, const Options& input) const {
  as_run({}, [&] { return slab_of(array, "the array"); });
  return {with("input.", input), [&](const Pipeline& all) { return plan_on_array(all.config_, {array}, {}); }};
}

Recording Pipeline::operator()(const Recording& recording) const {
  return recording.with(Internals::joined(recording.pipeline_, *this));
}

Report Pipeline::run(const std::vector<std::string>& inputs, const std::string& output,
                     const RunOptions& options) const {
  return as_run(options, [&] {
    return options.watch ? watch_batch(*config_, inputs, output, options)
                         : run_batch(*config_, inputs, output, options);
  });
}

Pipeline Internals::from_yaml(const std::string& text) {
  return Pipeline([&] { return Config(parse_config(text, {}), {}); });
}

Pipeline Internals::joined(const Pipeline& first, const Pipeline& second) {
  return Pipeline([&] {
    ConfigNode tree = first.config_->tree();
    for (const char* key : {"precision", "output", "outputs"}) {
      if (const ConfigNode* own = second.config_->tree().find(key)) tree.set(ConfigNode::scalar(key), *own);
    }
    ConfigNode stages = stages_of(tree);
    for (ConfigNode& stage : stages_of(second.config_->tree()).items) stages.items.push_back(std::move(stage));
    return with_entry(std::move(tree), "stages", std::move(stages));
  });
}

}  // namespace framepipe
