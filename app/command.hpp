// A command declares its flags once. Parsing, --help, the man page and the shell completion all read that.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/shape.hpp"

namespace framepipe {

struct Flag {
  std::string names;  ///< "-o,--output", or "INPUT" for a positional argument.
  /// A list takes the remaining positional arguments, or one value each time the flag is given.
  std::variant<bool*, std::string*, std::vector<std::string>*> target;
  std::string value;  ///< "FILE", or the choices as "auto|cpu|cuda".
  std::string help;
  bool required = false;

  bool positional() const { return !names.starts_with('-'); }
  /// "--output" of "-o,--output".
  std::string long_name() const { return names.substr(names.rfind(',') + 1); }
};
using Flags = std::vector<Flag>;

class Command {
 public:
  virtual ~Command() = default;
  virtual void declare(Flags& flags) = 0;
  /// Returns the exit status, or throws.
  virtual int run() = 0;
};

struct CommandInfo {
  const char* name;
  const char* usage;  ///< What follows the name: "FILE [--json]".
  const char* summary;
  std::vector<const char*> examples;
  std::unique_ptr<Command> (*make)();
};

template <class C>
std::unique_ptr<Command> make_command() {
  return std::make_unique<C>();
}

const std::vector<CommandInfo>& all_commands();

/// Reads the arguments after the program's name. Null if they asked for help or the version, which is then printed.
std::unique_ptr<Command> parse_command_line(const std::vector<std::string>& arguments);

/// The value of a flag that counts something. Throws UsageError.
Index whole_number(const char* flag, const std::string& text, Index least, Index most);

/// The program's version, its back ends and its libraries.
std::string version_text();
const char* version();

}  // namespace framepipe
