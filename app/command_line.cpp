// The only file that knows CLI11, which is slow to compile.
#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "app/command.hpp"
#include "app/terminal.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace framepipe {
namespace {

std::string overview() {
  std::string text =
      "framepipe runs signal-processing stages over frames of sample vectors in files, on the GPU or the CPU.\n\n"
      "Usage: framepipe COMMAND [ARGUMENTS]\n\nCommands:\n";
  for (const CommandInfo& command : all_commands()) text += help_entry(command.name, command.summary, 12);
  return text +
         "\nA first look at a file, and a first result:\n"
         "  framepipe info recording.h5\n"
         "  framepipe apply recording.h5 out.h5 demean bandpass low=1 high=40\n\n"
         "'framepipe COMMAND --help' explains a command, and 'framepipe --version' names the back ends.\n"
         "Exit status: 0 done; 1 a file could not be read, processed or written; 2 wrong command line or config.\n";
}

std::string help(const CommandInfo& command, const Flags& flags) {
  std::string text = fmt::format("{}\n\nUsage: framepipe {} {}\n\n", command.summary, command.name, command.usage);
  for (const Flag& flag : flags) {
    std::string names = flag.names;
    if (const std::size_t comma = names.find(','); comma != std::string::npos) names.insert(comma + 1, " ");
    text += help_entry(flag.positional() ? names : fmt::format("{} {}", names, flag.value), flag.help, 27);
  }
  text += "\nExamples:\n";
  for (const char* example : command.examples) text += fmt::format("  {}\n", example);
  return text;
}

const CommandInfo& find_command(const std::string& name) {
  std::vector<std::string> names;
  for (const CommandInfo& command : all_commands()) {
    if (name == command.name) return command;
    names.emplace_back(command.name);
  }
  if (name.starts_with('-')) throw UsageError("the command comes first, then its flags; see 'framepipe --help'");
  const bool config = name.ends_with(".yaml") || name.ends_with(".yml");
  throw UsageError(fmt::format("unknown command '{}'; did you mean '{}'? The commands are {}", name,
                               config ? "run " + name : nearest_name(name, names), fmt::join(names, ", ")));
}

void add_flag(CLI::App& parser, const Flag& flag) {
  if (bool* const* on = std::get_if<bool*>(&flag.target)) {
    parser.add_flag_callback(flag.names, [member = *on] { *member = true; });
    return;
  }
  CLI::Option* option = parser.add_option(flag.names, CLI::callback_t([&flag](const CLI::results_t& values) {
                                            if (auto* const* one = std::get_if<std::string*>(&flag.target)) {
                                              **one = values.back();
                                            } else {
                                              *std::get<std::vector<std::string>*>(flag.target) = values;
                                            }
                                            return true;
                                          }));
  option->required(flag.required);
  // A flag given twice keeps its last value, so that a script's defaults can be overridden.
  if (!flag.positional()) option->take_all();
  if (flag.positional() && !std::holds_alternative<std::string*>(flag.target))
    option->expected(1, -1)->allow_extra_args();
}

[[noreturn]] void refuse_extra(const std::string& extra, const CommandInfo& command, const Flags& flags) {
  if (!extra.starts_with('-')) {
    throw UsageError(
        fmt::format("'{}' is one argument too many; usage: framepipe {} {}", extra, command.name, command.usage));
  }
  std::vector<std::string> names{"--help"};
  for (const Flag& flag : flags) {
    if (!flag.positional()) names.push_back(flag.long_name());
  }
  throw UsageError(fmt::format("{} has no flag {}; did you mean {}? See 'framepipe {} --help'", command.name, extra,
                               nearest_name(extra.substr(0, extra.find('=')), names), command.name));
}

void parse_flags(const CommandInfo& command, const Flags& flags, const std::vector<std::string>& arguments) {
  CLI::App parser;
  parser.allow_extras();
  for (const Flag& flag : flags) add_flag(parser, flag);
  try {
    parser.parse(std::vector(arguments.rbegin(), arguments.rend() - 1));
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}; usage: framepipe {} {}", error.what(), command.name, command.usage));
  }
  for (const std::string& extra : parser.remaining()) {
    if (extra != "--") refuse_extra(extra, command, flags);
  }
}

}  // namespace

std::unique_ptr<Command> parse_command_line(const std::vector<std::string>& arguments) {
  if (arguments.empty()) throw UsageError("no command was given\n\n" + overview());
  const auto asks_help = [](const std::string& word) { return word == "--help" || word == "-h"; };
  const bool help_command = arguments.front() == "help";
  if (arguments.front() == "--version") {
    print_result(version_text());
    return nullptr;
  }
  if (asks_help(arguments.front()) || (help_command && arguments.size() == 1)) {
    print_result(overview());
    return nullptr;
  }
  const CommandInfo& info = find_command(arguments[help_command ? 1 : 0]);
  std::unique_ptr<Command> command = info.make();
  Flags flags;
  command->declare(flags);
  if (help_command || std::any_of(arguments.begin(), arguments.end(), asks_help)) {
    print_result(help(info, flags));
    return nullptr;
  }
  parse_flags(info, flags, arguments);
  return command;
}

}  // namespace framepipe
