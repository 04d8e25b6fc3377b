// Flags that several commands share.
#pragma once

#include <optional>

#include "app/command.hpp"
#include "include/framepipe/framepipe.hpp"

namespace framepipe {

Flag set_flag(std::vector<std::string>& overrides);

/// Where and how stages run. The accessors throw UsageError for a bad value.
class EngineFlags {
 public:
  void declare(Flags& flags);

  /// Absent for "auto".
  std::optional<Processor> backend() const;
  std::optional<int> device() const;
  /// 0 if not given.
  Index memory() const;
  int threads() const;
  bool fusion() const { return !no_fusion_; }

 private:
  std::string backend_ = "auto";
  std::string device_;
  std::string threads_;
  std::string memory_;
  bool no_fusion_ = false;
};

/// "cpu" or "cuda".
const char* backend_name(Processor backend);

}  // namespace framepipe
