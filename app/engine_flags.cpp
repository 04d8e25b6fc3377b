#include "app/engine_flags.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "pipeline/config/memory_size.hpp"

namespace framepipe {

Flag set_flag(std::vector<std::string>& overrides) {
  return {"--set", &overrides, "KEY=VALUE",
          "Sets one config key, such as input.sample_rate=1000 or stages.0.low=2. May repeat."};
}

const char* backend_name(Processor backend) { return backend == Processor::cpu ? "cpu" : "cuda"; }

void EngineFlags::declare(Flags& flags) {
  flags.push_back({"--backend", &backend_, "auto|cpu|cuda",
                   "auto, the default, takes the one that finishes sooner. cuda without a usable GPU is an error."});
  flags.push_back({"--device", &device_, "N", "The GPU to use, from 0."});
  flags.push_back({"--threads", &threads_, "N", "The most CPU threads to compute on. Default: all that may be used."});
  flags.push_back({"--memory", &memory_, "SIZE",
                   "Bounds all buffers, on the host and on the GPU each: 512M, 8G. Default: a share of what is free."});
  flags.push_back({"--no-fusion", &no_fusion_, "", "Runs each operation on its own."});
}

std::optional<Processor> EngineFlags::backend() const {
  const std::string name = lower_case(backend_);
  if (name == "auto") return std::nullopt;
  if (name == "cpu") return Processor::cpu;
  if (name == "cuda") return Processor::cuda;
  throw UsageError(fmt::format("--backend is auto, cpu or cuda (the GPU), not '{}'", backend_));
}

std::optional<int> EngineFlags::device() const {
  if (device_.empty()) return std::nullopt;
  return static_cast<int>(whole_number("--device", device_, 0, 255));
}

Index EngineFlags::memory() const { return memory_.empty() ? 0 : parse_memory(memory_); }

int EngineFlags::threads() const {
  return threads_.empty() ? 0 : static_cast<int>(whole_number("--threads", threads_, 1, 4096));
}

}  // namespace framepipe
