#include "app/batch_command.hpp"

namespace framepipe {
namespace {

class RunCommand : public BatchCommand {
  void declare_arguments(Flags& flags, Files& files) override {
    flags.push_back({"CONFIG", &config_, "FILE", "A YAML file with the input, the stages and the output.", true});
    flags.push_back(
        {"INPUT", &files.inputs, "FILE", "Files, patterns or folders that replace the config's input.path."});
    flags.push_back(
        {"-o,--output", &files.output, "FILE",
         "Replaces the config's output.path. {stem} is the input's name; a folder means FOLDER/{stem}.h5."});
  }

  Pipeline make_pipeline(const std::vector<std::string>& overrides, Files& /*files*/) const override {
    return Pipeline::load(config_, overrides);
  }

  std::string config_;
};

}  // namespace

CommandInfo run_command() {
  return {"run",
          "CONFIG [INPUT...] [-o OUTPUT] [FLAGS]",
          "Runs the stages of a config over one file or a batch.",
          {"framepipe run pipeline.yaml", "framepipe run pipeline.yaml raw/*.h5 -o 'out/{stem}.h5' --resume",
           "mpirun -n 4 --bind-to none framepipe run pipeline.yaml --shard auto"},
          make_command<RunCommand>};
}

}  // namespace framepipe
