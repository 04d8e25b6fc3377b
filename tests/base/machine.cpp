#include "base/machine.hpp"

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace framepipe {
namespace {

/// A folder that stands in for /proc and /sys.
class FakeMachine {
 public:
  explicit FakeMachine(const std::string& groups) {
    REQUIRE(::mkdtemp(root_.data()) != nullptr);
    write("/proc/meminfo", "MemTotal: 2000 kB\nMemAvailable: 1000 kB\n");
    write("/proc/self/cgroup", groups);
  }
  ~FakeMachine() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  void set(const std::string& file, const std::string& text) const { write("/sys/fs/cgroup/" + file, text + "\n"); }
  Index memory() const { return usable_memory_bytes(root_); }
  int cores() const { return usable_cores(8, root_); }

 private:
  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text;
  }

  std::string root_ = std::filesystem::temp_directory_path() / "framepipe-XXXXXX";
};

TEST_CASE("limits of version 2 control groups") {
  const FakeMachine machine("0::/job/step:1\n");
  machine.set("job/step:1/memory.max", "max");
  machine.set("job/step:1/cpu.max", "max 100000");
  CHECK(machine.memory() == 1000 * 1024);
  CHECK(machine.cores() == 8);

  machine.set("job/memory.max", "9000");
  machine.set("job/memory.stat", "anon 1000\nfile 7000\nshmem 2000\nshmem_thp 0");
  CHECK(machine.memory() == 6000);
  machine.set("job/step:1/memory.high", "5000");
  CHECK(machine.memory() == 5000);

  machine.set("job/cpu.max", "250000 100000");
  CHECK(machine.cores() == 3);
  machine.set("cpu.max", "1000 100000");
  CHECK(machine.cores() == 1);
}

TEST_CASE("limits of version 1 control groups, as a container sees them") {
  const FakeMachine machine("5:cpuset:/other\n4:cpu,cpuacct:/docker/a\n3:memory:/docker/a\n0::/\n");
  machine.set("cpu/cpu.cfs_quota_us", "-1");
  machine.set("cpu/cpu.cfs_period_us", "50000");
  machine.set("memory/memory.limit_in_bytes", "9223372036854771712");
  CHECK(machine.memory() == 1000 * 1024);
  CHECK(machine.cores() == 8);

  machine.set("cpu/cpu.cfs_quota_us", "100000");
  machine.set("memory/memory.stat", "rss 1\nhierarchical_memory_limit 9000\ntotal_rss 1000\ntotal_shmem 500");
  CHECK(machine.memory() == 7500);
  CHECK(machine.cores() == 2);
}

}  // namespace
}  // namespace framepipe
