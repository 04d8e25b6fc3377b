#include "app/engine_flags.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace framepipe {
namespace {

/// "512M", "1.5GiB". The prefixes are powers of 1024.
Index parse_memory(const std::string& text) {
  double size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  std::string suffix = lower_case({end, text.data() + text.size()});
  suffix.erase(0, suffix.find_first_not_of(' '));
  const std::size_t prefix = suffix.empty() ? std::string_view::npos : std::string_view("kmgt").find(suffix.front());
  if (prefix != std::string_view::npos) {
    size = std::ldexp(size, 10 * static_cast<int>(prefix + 1));
    suffix.erase(0, suffix.substr(1) == "ib" ? 2 : 1);
  }
  if (error != std::errc() || !(suffix.empty() || suffix == "b") || !(size >= 65536 && size < 1e18)) {
    throw UsageError(fmt::format("--memory takes a size of at least 64K, such as 512M or 8G, not '{}'", text));
  }
  return static_cast<Index>(size);
}

}  // namespace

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
