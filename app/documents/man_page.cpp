#include <fmt/core.h>

#include "app/command.hpp"
#include "app/documents/documents.hpp"
#include "pipeline/describe/declared.hpp"

namespace framepipe {
namespace {

/// One line of text that roff shows as it is. Markdown's backticks are dropped.
std::string roff(std::string_view text) {
  std::string result = "\\&";
  for (const char c : text) {
    if (c == '`') continue;
    result += c == '\\' ? "\\e" : c == '-' ? "\\-" : c == '\'' ? "\\(aq" : std::string(1, c == '\n' ? ' ' : c);
  }
  return result;
}

std::string entry(const std::string& term, const std::string& text) {
  return fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(term), roff(text));
}

std::string option_entries(const std::string& prefix, const Declared& declared) {
  std::string text;
  for (const Option& option : declared.table.options()) {
    text += entry(prefix + option.name, option.help + " " + type_and_default(option));
  }
  return text;
}

std::string command_section(const CommandInfo& info) {
  std::string text = fmt::format(".SS {}\n{}\n", info.name, roff(info.summary));
  const auto command = info.make();
  Flags flags;
  command->declare(flags);
  for (const Flag& flag : flags)
    text += entry(flag.positional() ? flag.names : flag.names + " " + flag.value, flag.help);
  text += ".PP\n.EX\n";
  for (const char* example : info.examples) text += roff(example) + '\n';
  return text + ".EE\n";
}

}  // namespace

std::string man_page() {
  std::string text = fmt::format(R"(.\" -*- coding: UTF-8 -*-
.TH FRAMEPIPE 1 "" "framepipe {}" "User Commands"
.SH NAME
framepipe \- signal processing for frames of sample vectors in HDF5
.SH SYNOPSIS
.nf
)",
                                 version());
  for (const CommandInfo& info : all_commands())
    text += fmt::format("\\fBframepipe {}\\fR {}\n", info.name, roff(info.usage));
  text += R"(.fi
.SH DESCRIPTION
framepipe reads a recording, runs a chain of stages over it on the GPU or the CPU, and writes HDF5 or another format.
A recording is an array with three roles: frame, vector and sample.
An output appears whole or not at all.
.SH COMMANDS
)";
  for (const CommandInfo& info : all_commands()) text += command_section(info);
  text += R"(.SH CONFIG
A config is YAML with the keys below, and \fBstages\fR: a list whose entries are NAME or NAME: {options}.
Its paths are relative to it.
Any number or list may come from the input, as {dataset: PATH} or {attribute: NAME, of: PATH}.
)";
  text += option_entries("", declared_section(""));
  text += option_entries("input.", declared_section("input"));
  text += option_entries("output.", declared_section("output"));
  text += ".SH STAGES\n";
  for (const StageInfo& stage : all_stages()) {
    text += fmt::format(".SS {}\n{}\n.br\nResult: {}\n", stage.name, roff(stage.summary), roff(stage.result));
    text += option_entries("", declared_stage(stage));
  }
  text += ".SH EXIT STATUS\n";
  text += entry("0", "Done.");
  text += entry("1", "A file could not be read, processed or written. A batch goes on with the others.");
  return text + entry("2", "The command line or the config is wrong, or fits none of the data.");
}

}  // namespace framepipe
