#include <algorithm>

#include "app/batch_command.hpp"
#include "pipeline/stage.hpp"

namespace framepipe {
namespace {

class ApplyCommand : public BatchCommand {
  void declare_arguments(Flags& flags, Files& files) override {
    flags.push_back({"INPUT", &input_, "FILE", "A file, a quoted pattern or a folder. - is standard input.", true});
    flags.push_back(
        {"OUTPUT", &files.output, "FILE", "A file, a path with {stem}, or a folder. - is standard output.", true});
    flags.push_back({"STAGE", &words_, "STAGE", "Each stage's name, then its options as key=value. Values are YAML."});
  }

  Pipeline make_pipeline(const std::vector<std::string>& overrides, Files& files) const override {
    const auto is_output = [&](const StageInfo& stage) { return files.output == stage.name; };
    if (std::any_of(all_stages().begin(), all_stages().end(), is_output)) {
      throw UsageError("the output is missing, since '" + files.output +
                       "' is a stage; usage: framepipe apply INPUT OUTPUT STAGE...");
    }
    if (!words_.empty() && words_.front().find('=') == std::string::npos &&
        words_.front().find_first_of("./") != std::string::npos) {
      throw UsageError("apply takes one input and one output, but '" + words_.front() +
                       "' looks like a third file; put a pattern in quotes, so that the shell leaves it alone");
    }
    files.inputs = {input_};
    return Pipeline::parse(words_, overrides);
  }

  std::string input_;
  std::vector<std::string> words_;
};

}  // namespace

CommandInfo apply_command() {
  return {"apply",
          "INPUT OUTPUT [STAGE [key=value]...]... [FLAGS]",
          "Runs stages named on the command line, with no config.",
          {"framepipe apply in.h5 out.h5 demean bandpass low=1 high=40 decimate factor=10",
           "framepipe apply in.h5 out.h5 demean --set 'input.axes=[sample,vector]'",
           "framepipe apply in.h5 - decimate factor=2 | framepipe apply - out.h5 envelope"},
          make_command<ApplyCommand>};
}

}  // namespace framepipe
