#include "pipeline/config/stage_list.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "pipeline/config/bind.hpp"

namespace framepipe {
namespace {

constexpr std::size_t most_stages = 1000;

const ConfigNode& name_of_entry(const ConfigNode& item) {
  if (item.kind == ConfigNode::Kind::scalar) return item;
  if (item.keys.size() == 1) return item.keys.front();
  if (item.keys.empty()) {
    throw ConfigError(item.location, fmt::format("a stage is 'name' or 'name: {{options}}', not {}", in_quotes(item)));
  }
  throw ConfigError(item.keys[1].location,
                    fmt::format("{} is level with {}; indent an option further than its stage, or start a new stage "
                                "with '- '",
                                in_quotes(item.keys[1]), in_quotes(item.keys[0])));
}

}  // namespace

const StageInfo& find_stage(const ConfigNode& name) {
  if (name.stage) return *name.stage;
  const std::string wanted = lower_case(name.text);
  std::vector<std::string> names;
  for (const StageInfo& stage : all_stages()) {
    if (wanted == stage.name) return stage;
    names.emplace_back(stage.name);
  }
  const std::size_t word_end = wanted.find_first_of(" :=");
  if (name.location.line > 0 && word_end != std::string::npos) {
    throw ConfigError(name.location, fmt::format("unknown stage {}; write one stage a line, as '- {}: {{key: value}}'",
                                                 in_quotes(name), nearest_name(wanted.substr(0, word_end), names)));
  }
  throw ConfigError(name.location, fmt::format("unknown stage {}; did you mean '{}'? 'framepipe stages' lists them all",
                                               in_quotes(name), nearest_name(wanted, names)));
}

StageList::StageList(const ConfigNode& list) {
  if (list.kind != ConfigNode::Kind::list && list.kind != ConfigNode::Kind::null) {
    throw ConfigError(list.location,
                      fmt::format("stages must be a list, not {}; start each stage with '- '", in_quotes(list)));
  }
  if (list.items.size() > most_stages) {
    throw ConfigError(list.location, fmt::format("there are more than the limit of {} stages", most_stages));
  }
  for (const ConfigNode& item : list.items) {
    const ConfigNode& name = name_of_entry(item);
    Entry entry{
        &find_stage(name), name.location,
        item.kind == ConfigNode::Kind::map ? item.items.front() : ConfigNode{ConfigNode::Kind::null, name.location}};
    bound(entry, {});
    if (name.stage) own_steps_.push_back(name.stage);
    entries_.push_back(std::move(entry));
  }
}

std::pair<std::unique_ptr<Stage>, ConfigNode> StageList::bound(const Entry& entry, const Lookup& lookup,
                                                               const std::string& data_unit) {
  std::unique_ptr<Stage> stage = entry.info->make();
  OptionTable table;
  stage->declare(table);
  ConfigNode options = bind_options(table, entry.options, entry.info->name, lookup, data_unit);
  return {std::move(stage), std::move(options)};
}

void StageList::look_up(const Lookup& lookup) const {
  for (const Entry& entry : entries_) bound(entry, lookup);
}

std::string StageList::first_table() const {
  for (const Entry& entry : entries_) {
    const ConfigNode options = bound(entry, {}).second;
    const ConfigNode* name = options.find("name");
    if (name == nullptr) continue;
    if (name->kind == ConfigNode::Kind::scalar) return name->text;
    throw ConfigError(entry.location,
                      "output.tables puts this table's name in a path, so write the name in the config");
  }
  return "";
}

ConfigNode StageList::plan(Chain& chain, const Lookup& lookup, Range stages) const {
  ConfigNode resolved{ConfigNode::Kind::list};
  for (Index number = stages.begin; number < std::min<Index>(stages.end, std::ssize(entries_)); ++number) {
    const Entry& entry = entries_[static_cast<std::size_t>(number)];
    auto [stage, options] = bound(entry, lookup, chain.signal().unit);
    resolved.items.emplace_back().set(ConfigNode::scalar(entry.info->name), std::move(options));
    try {
      stage->plan(chain);
    } catch (const UsageError& error) {
      const auto* about_option = dynamic_cast<const OptionError*>(&error);
      const ConfigNode* option = about_option != nullptr ? entry.options.find(about_option->option()) : nullptr;
      const Location& place = option != nullptr ? option->location : entry.location;
      const std::string message = fmt::format("{}: {}", entry.info->name, error.what());
      const auto* too_short = dynamic_cast<const TooShort*>(&error);
      if (too_short != nullptr && too_short->role() == Role::sample) {
        throw RecordingTooShort(place, message, chain.place().windowed);
      }
      if (dynamic_cast<const OutsideLine*>(&error) != nullptr) throw NothingInLine({place, message});
      throw ConfigError(place, message);
    }
    chain.end_step(entry.info->name);
  }
  return resolved;
}

}  // namespace framepipe
