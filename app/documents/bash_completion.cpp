#include <fmt/format.h>

#include <algorithm>

#include "app/command.hpp"
#include "app/documents/documents.hpp"
#include "pipeline/describe/declared.hpp"

namespace framepipe {
namespace {

/// Reads the tables that `bash_completion` puts before it.
constexpr const char* logic = R"(
  # Bash breaks words at "=", so the line is split again here.
  local line=${COMP_LINE:0:COMP_POINT} words current='' choices='' stage='' word
  read -ra words <<<"$line"
  [[ $line == *' ' ]] || { current=${words[-1]}; unset 'words[-1]'; }
  local command=${words[1]-none} previous=${words[-1]} given=0 is_value=''
  for word in "${words[@]:2}"; do
    [[ ${options[$word]+known} ]] && stage=$word
    [[ $is_value || $word == -?* ]] || ((++given))
    is_value=${values[$command $word]+yes}
  done

  if ((${#words[@]} == 1)); then
    choices="${!flags[*]} --help --version"
  elif [[ $previous == --set ]]; then
    choices=$keys
  elif [[ $is_value ]]; then
    choices=${values[$command $previous]}
  elif [[ $current == -* ]]; then
    choices=${flags[$command]-}
  elif [[ ${values[$command $given]-} ]]; then
    choices=${values[$command $given]}
  elif [[ ${first_stage[$command]-} ]] && ((given >= ${first_stage[$command]})); then
    choices="${!options[*]} ${stage:+${options[$stage]}}"
  fi

  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
  if [[ $current == *=* ]]; then
    COMPREPLY=("${COMPREPLY[@]#*=}")
  else
    mapfile -t COMPREPLY < <(printf '%s\n' "${COMPREPLY[@]/=*/=}" | sort -u | grep .)
  fi
  [[ ${COMPREPLY[0]-} == *= ]] && compopt -o nospace 2>/dev/null
  return 0
}
complete -o default -F _framepipe framepipe
)";

/// "order= method=mean method=median".
std::string assignments(const std::string& prefix, const Declared& declared) {
  std::vector<std::string> words;
  for (const Option& option : declared.table.options()) {
    std::vector<std::string> values{""};
    if (const auto* choice = std::get_if<Choice>(&option.target)) values = choice->names;
    if (std::holds_alternative<bool*>(option.target)) values = {"true", "false"};
    for (const std::string& value : values) words.push_back(fmt::format("{}{}={}", prefix, option.name, value));
  }
  return fmt::to_string(fmt::join(words, " "));
}

std::string choices_of(const Flag& flag) {
  std::string choices = flag.value.find('|') == std::string::npos ? "" : flag.value;
  std::replace(choices.begin(), choices.end(), '|', ' ');
  return choices;
}

}  // namespace

std::string bash_completion() {
  std::string flag_table;
  std::string value_table;
  std::string first_stage;
  for (const CommandInfo& info : all_commands()) {
    const auto command = info.make();
    Flags flags;
    command->declare(flags);
    std::string names = "--help";
    int position = 0;
    for (const Flag& flag : flags) {
      if (flag.positional()) {
        if (flag.value == "STAGE") first_stage += fmt::format(" [{}]={}", info.name, position);
        if (!choices_of(flag).empty())
          value_table += fmt::format("    ['{} {}']='{}'\n", info.name, position, choices_of(flag));
        ++position;
        continue;
      }
      names += " " + flag.long_name();
      if (!flag.value.empty())
        value_table += fmt::format("    ['{} {}']='{}'\n", info.name, flag.long_name(), choices_of(flag));
    }
    flag_table += fmt::format("    [{}]='{}'\n", info.name, names);
  }
  std::string option_table;
  for (const StageInfo& stage : all_stages()) {
    option_table += fmt::format("    [{}]='{}'\n", stage.name, assignments("", declared_stage(stage)));
  }
  return fmt::format(
      "# Bash completion for framepipe, made by 'framepipe generate completion'.\n_framepipe() {{\n"
      "  local -A flags=(\n{}  )\n  local -A values=(\n{}  )\n  local -A options=(\n{}  )\n"
      "  local -A first_stage=({} )\n  local keys='{} {} {}'\n{}",
      flag_table, value_table, option_table, first_stage, assignments("", declared_section("")),
      assignments("input.", declared_section("input")), assignments("output.", declared_section("output")), logic);
}

}  // namespace framepipe
