#include <fmt/core.h>

#include "app/command.hpp"
#include "app/documents/documents.hpp"
#include "app/terminal.hpp"
#include "base/error.hpp"

namespace framepipe {
namespace {

class GenerateCommand : public Command {
  void declare(Flags& flags) override {
    flags.push_back({"DOCUMENT", &document_, "man|completion|schema|stages",
                     "man, completion (for bash), schema (JSON Schema of the config) or stages (Markdown).", true});
  }

  int run() override {
    print_result(document());
    return 0;
  }

  std::string document() const {
    if (document_ == "man") return man_page();
    if (document_ == "completion") return bash_completion();
    if (document_ == "schema") return json_schema();
    if (document_ == "stages") return stage_reference();
    throw UsageError(fmt::format("there is no document '{}'; choose man, completion, schema or stages", document_));
  }

  std::string document_;
};

}  // namespace

CommandInfo generate_command() {
  return {"generate",
          "man|completion|schema|stages",
          "Prints the man page, the bash completion, the config's JSON Schema or the stage reference.",
          {"source <(framepipe generate completion)", "framepipe generate schema > framepipe.schema.json"},
          make_command<GenerateCommand>};
}

}  // namespace framepipe
