#include "app/command.hpp"

#include <fmt/core.h>

#include <charconv>

#include "base/error.hpp"

namespace framepipe {

#define FRAMEPIPE_COMMAND(function) CommandInfo function();
#include "app/commands.inc"
#undef FRAMEPIPE_COMMAND

const std::vector<CommandInfo>& all_commands() {
  static const std::vector<CommandInfo> commands{
#define FRAMEPIPE_COMMAND(function) function(),
#include "app/commands.inc"
#undef FRAMEPIPE_COMMAND
  };
  return commands;
}

Index whole_number(const char* flag, const std::string& text, Index least, Index most) {
  Index value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < least || value > most) {
    throw UsageError(fmt::format("{} takes a whole number from {} to {}, not '{}'", flag, least, most, text));
  }
  return value;
}

}  // namespace framepipe
