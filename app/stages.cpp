#include <fmt/format.h>

#include "app/command.hpp"
#include "app/terminal.hpp"
#include "pipeline/config/option_text.hpp"
#include "pipeline/config/stage_list.hpp"
#include "pipeline/describe/declared.hpp"
#include "pipeline/describe/json_text.hpp"

namespace framepipe {
namespace {

Json stage_json(const StageInfo& stage) {
  const Declared declared = declared_stage(stage);
  Json options = Json::array();
  for (const Option& option : declared.table.options()) {
    Json entry{{"name", option.name},
               {"type", type_text(option)},
               {"required", option.is_required},
               {"default", option.default_text.empty() ? default_json(option) : Json(option.default_text)},
               {"unit", option.si_unit},
               {"minimum", or_null(option.minimum)},
               {"maximum", or_null(option.maximum)}};
    if (const auto* choice = std::get_if<Choice>(&option.target)) entry["choices"] = choice->names;
    entry["help"] = option.help;
    options.push_back(entry);
  }
  return {{"name", stage.name},
          {"group", group_title(stage.group)},
          {"summary", stage.summary},
          {"result", stage.result},
          {"options", options}};
}

std::string stage_text(const StageInfo& stage) {
  std::string result = stage.result;
  std::erase(result, '`');
  std::string text = fmt::format("{}: {}\n\n{}", stage.name, stage.summary, help_entry("Result:", result, 10));
  const Declared declared = declared_stage(stage);
  if (!declared.table.options().empty()) text += "\nOptions:\n";
  for (const Option& option : declared.table.options()) {
    text += help_entry(option.name, option.help + " " + type_and_default(option), 16);
  }
  return text;
}

/// "low= high= [order=4]".
std::string options_in_brief(const StageInfo& stage) {
  const Declared declared = declared_stage(stage);
  std::vector<std::string> words;
  for (const Option& option : declared.table.options()) {
    const bool literal = !option.is_required && option.default_text == option.null_word;
    const std::string word =
        fmt::format("{}={}", option.name, literal && !default_text(option).empty() ? default_text(option) : "...");
    words.push_back(option.is_required ? word : "[" + word + "]");
  }
  return fmt::to_string(fmt::join(words, " "));
}

std::string list_text() {
  std::string text;
  std::optional<StageGroup> group;
  for (const StageInfo& stage : all_stages()) {
    if (stage.group != group) text += fmt::format("{}{}:\n", group ? "\n" : "", group_title(stage.group));
    group = stage.group;
    text += help_entry(stage.name, stage.summary, 18);
    const std::string options = options_in_brief(stage);
    if (!options.empty()) text += help_entry("", options, 20);
  }
  return text + "\n'framepipe stages NAME' gives a stage's definition, and the types and units of its options.\n";
}

class StagesCommand : public Command {
  void declare(Flags& flags) override {
    flags.push_back({"NAME", &name_, "STAGE", "One stage to explain in full."});
    flags.push_back({"--json", &json_, "", "Prints JSON."});
  }

  int run() override {
    if (!name_.empty()) {
      const StageInfo& stage = find_stage(ConfigNode::scalar(name_));
      print_result(json_ ? json_text(stage_json(stage)) : stage_text(stage));
    } else if (json_) {
      Json all = Json::array();
      for (const StageInfo& stage : all_stages()) all.push_back(stage_json(stage));
      print_result(json_text(all));
    } else {
      print_result(list_text());
    }
    return 0;
  }

  std::string name_;
  bool json_ = false;
};

}  // namespace

CommandInfo stages_command() {
  return {"stages",
          "[NAME] [--json]",
          "Lists the stages with their options, units and defaults.",
          {"framepipe stages", "framepipe stages bandpass"},
          make_command<StagesCommand>};
}

}  // namespace framepipe
