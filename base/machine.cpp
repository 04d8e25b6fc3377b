#include "base/machine.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace framepipe {
namespace {

constexpr Index unlimited = INT64_MAX;
/// With this much address space for each thread, their stacks take a small part of it.
constexpr Index address_bytes_per_thread = Index{64} << 20;

/// The number after `key` in a file of words, or its first word if `key` is empty.
std::optional<Index> number_in(const std::string& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) {
  }
  Index number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

/// The folders of this process's control groups for a controller and of their ancestors, in versions 1 and 2.
std::vector<std::string> group_folders(const std::string& root, const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, group);) {
    if (!controllers.empty() && ("," + controllers + ",").find("," + controller + ",") == std::string::npos) continue;
    const std::string top = root + "/sys/fs/cgroup/" + (controllers.empty() ? "" : controller);
    // A container sees its own group at the top, whatever the path says.
    for (; group.size() > 1; group.erase(std::min(group.rfind('/'), group.size() - 1))) {
      folders.push_back(top + group + "/");
    }
    folders.push_back(top + "/");
  }
  return folders;
}

/// Cached files give way, so they do not count. Files in memory (shmem) do not.
Index group_room(const std::string& folder, Index limit) {
  std::map<std::string, Index> statistics{{"hierarchical_memory_limit", unlimited}};
  std::ifstream file(folder + "memory.stat");
  for (std::string key; file >> key;) file >> statistics[key];
  limit = std::min(limit, statistics["hierarchical_memory_limit"]);
  if (statistics.contains("total_rss")) return limit - statistics["total_rss"] - statistics["total_shmem"];
  return limit - statistics["anon"] - statistics["shmem"];
}

/// The kernel takes a while to sum a group's statistics, so groups that cannot bind are skipped. In version 1, only
/// the innermost group's statistics tell of the limits of ancestors that a container does not see.
Index groups_room(const std::string& root, Index installed) {
  Index room = unlimited;
  bool innermost = true;
  for (const std::string& folder : group_folders(root, "memory")) {
    Index limit = unlimited;
    for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      limit = std::min(limit, number_in(folder + file).value_or(unlimited));
    }
    if (limit == unlimited) continue;
    if (std::exchange(innermost, false) || limit <= installed) room = std::min(room, group_room(folder, limit));
  }
  return room;
}

/// What `ulimit -v` and `ulimit -d` leave.
Index address_room(const std::string& root) {
  Index room = unlimited;
  for (const auto& [resource, key] : {std::pair{RLIMIT_AS, "VmSize:"}, std::pair{RLIMIT_DATA, "VmData:"}}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur >= unlimited) continue;
    const Index used = number_in(root + "/proc/self/status", key).value_or(0) * 1024;
    room = std::min(room, static_cast<Index>(limit.rlim_cur) - used);
  }
  return room;
}

/// In whole cores, rounded up.
Index group_quota(const std::string& folder) {
  Index quota = 0;
  Index period = 0;
  if (!(std::ifstream(folder + "cpu.max") >> quota >> period)) {
    quota = number_in(folder + "cpu.cfs_quota_us").value_or(0);
    period = quota > 0 ? number_in(folder + "cpu.cfs_period_us").value_or(0) : 0;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : unlimited;
}

}  // namespace

Index usable_memory_bytes(const std::string& root) {
  const Index installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const Index available = number_in(root + "/proc/meminfo", "MemAvailable:").value_or(installed / 1024) * 1024;
  return std::max<Index>(std::min({available, groups_room(root, installed), address_room(root)}), 0);
}

int usable_cores(int cores, const std::string& root) {
  Index usable = std::min<Index>(cores, address_room(root) / address_bytes_per_thread);
  for (const std::string& folder : group_folders(root, "cpu")) usable = std::min(usable, group_quota(folder));
  return static_cast<int>(std::max<Index>(usable, 1));
}

}  // namespace framepipe
