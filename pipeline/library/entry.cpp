#include "pipeline/library/entry.hpp"

#include <fmt/core.h>

#include "pipeline/engine/lane.hpp"

namespace framepipe {

Session::Session() : crews_(std::make_shared<Crews>()) {}

Limits limits_of(const RunOptions& options) {
  const auto require = [](bool sound, const char* name, const char* range) {
    if (!sound) throw UsageError(fmt::format("{} must be {}", setting(name), range));
  };
  require(options.threads >= 0 && options.threads <= 4096, "threads", "from 1 to 4096, or 0 for all cores");
  require(options.memory == 0 || options.memory >= 32 << 10, "memory", "at least 32 KiB, or 0 for a share of the free");
  require(options.device.value_or(0) >= 0, "device", "the number of a GPU, from 0");
  require(options.idle.value_or(0) >= 0, "idle", "0 seconds or more");
  if (options.idle && !options.watch)
    throw UsageError(fmt::format("{} ends a watch; add {}", setting("idle"), setting("watch")));
  const Shard& shard = options.shard;
  require(shard.index >= 0 && shard.index < shard.count && shard.local_rank >= 0, "shard", "one of 0 to count - 1");
  return {.threads = options.threads, .cancelled = options.cancelled};
}

}  // namespace framepipe
