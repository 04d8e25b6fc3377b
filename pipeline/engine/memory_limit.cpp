#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/parallel.hpp"
#include "pipeline/engine/lane.hpp"

namespace framepipe {
namespace {

/// The number after `key` in a file of words, or its first word if `key` is empty.
std::optional<Index> number_in(const std::string& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) {
  }
  Index number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

/// What is left under the tightest limit of a control group and its ancestors. Cached files give way, so do not count.
Index group_room(const std::string& root, std::string group, const char* limit_file, const char* used_key) {
  Index room = INT64_MAX;
  while (true) {
    if (const auto limit = number_in(root + group + "/" + limit_file)) {
      room = std::min(room, *limit - number_in(root + group + "/memory.stat", used_key).value_or(0));
    }
    if (group.empty()) return room;
    group.erase(std::min(group.rfind('/'), group.size() - 1));
  }
}

Index free_host_bytes() {
  const Index installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  Index free = number_in("/proc/meminfo", "MemAvailable:").value_or(installed / 1024) * 1024;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::string group = line.substr(std::min(line.find('/'), line.size()));
    if (line.starts_with("0::")) free = std::min(free, group_room("/sys/fs/cgroup", group, "memory.max", "anon"));
    if (line.find(":memory:") != std::string::npos) {
      free = std::min(free, group_room("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes", "total_rss"));
    }
  }
  return free;
}

}  // namespace

Index host_memory_limit(const EngineOptions& options) {
  static const Index share = std::max<Index>(free_host_bytes() / 2, 16 << 20);
  return options.memory > 0 ? options.memory : share;
}

int useful_jobs(const Chain& chain, const EngineOptions& options) {
  Index largest = count(chain.input().shape()) * chain.input().type.bytes();
  for (const ChainStep& step : chain.steps())
    largest = std::max(largest, count(step.output.shape()) * step.output.type.bytes());
  // Each job should still fit as one block; a job that cannot is better served by all the memory and its own lanes.
  const Index fitting = host_memory_limit(options) / (6 * largest + (8 << 20));
  // Small files keep one thread each busy. Large ones use all threads, and only need to hide each other's pauses.
  const int wanted = options.backend == Backend::cuda ? 4 : std::min(thread_limit(), largest < 32 << 20 ? 8 : 2);
  return static_cast<int>(std::clamp<Index>(fitting, 1, wanted));
}

}  // namespace framepipe
