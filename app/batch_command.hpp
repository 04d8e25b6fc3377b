#pragma once

#include "app/engine_flags.hpp"
#include "include/framepipe/framepipe.hpp"

namespace framepipe {

/// What `run` and `apply` share. They differ only in where the config comes from.
class BatchCommand : public Command {
 public:
  void declare(Flags& flags) final;
  int run() final;

 protected:
  /// What replaces the config's paths.
  struct Files {
    std::vector<std::string> inputs;
    std::string output;
  };

 private:
  virtual void declare_arguments(Flags& flags, Files& files) = 0;
  virtual Pipeline make_pipeline(const std::vector<std::string>& overrides, Files& files) const = 0;

  std::string report_path() const;
  /// `report` is empty if none is to be written.
  int run_and_report(const std::string& report);

  Files files_;
  RunOptions options_;
  EngineFlags engine_;
  std::vector<std::string> overrides_;
  std::string shard_;
  std::string idle_;
  std::string report_;
  bool quiet_ = false;
};

}  // namespace framepipe
