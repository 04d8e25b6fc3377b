#pragma once

#include "app/engine_flags.hpp"
#include "pipeline/batch/batch.hpp"

namespace framepipe {

/// What `run` and `apply` share. They differ only in where the config comes from.
class BatchCommand : public Command {
 public:
  void declare(Flags& flags) final;
  int run() final;

 private:
  virtual void declare_arguments(Flags& flags, BatchOptions& options) = 0;
  virtual Config make_config(const std::vector<std::string>& overrides, BatchOptions& options) const = 0;

  std::string report_path() const;
  /// `report` is empty if none is to be written.
  int run_and_report(const std::string& report);

  BatchOptions options_;
  EngineFlags engine_;
  std::vector<std::string> overrides_;
  std::string shard_;
  std::string report_;
  bool quiet_ = false;
  BatchResult result_;  ///< It holds the engine, which `main` never spends time releasing.
};

}  // namespace framepipe
