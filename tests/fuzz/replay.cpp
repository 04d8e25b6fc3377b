#include <doctest/doctest.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>

#include "tests/fuzz/containers.hpp"
#include "tests/fuzz/targets.hpp"

namespace framepipe::test {
namespace {

struct Seed {
  std::string target;
  std::string name;
  std::string bytes;
};

std::vector<Seed> corpus() {
  const std::set<std::filesystem::path> paths(std::filesystem::recursive_directory_iterator(CORPUS), {});
  std::vector<Seed> seeds;
  for (const std::filesystem::path& path : paths) {
    if (!is_regular_file(path)) continue;
    std::string bytes(file_size(path), '\0');
    std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
    seeds.push_back({path.parent_path().filename().string(), path.filename().string(), bytes});
  }
  return seeds;
}

/// Changes a byte, puts an extreme number in place of a few, or cuts some out.
void damage(std::string& bytes, std::mt19937& random) {
  using namespace std::string_view_literals;
  constexpr std::array extremes{
      "\0\0\0\0"sv, "\xff\xff\xff\xff"sv, "\xff\xff\xff\x7f"sv, "\1"sv, "0"sv, "-1"sv, "9e18"sv, "1e-320"sv};
  const std::size_t at = random() % (bytes.size() + 1);
  const std::string_view extreme = extremes.at(random() % extremes.size());
  switch (random() % 8) {
    case 0: bytes.resize(at); break;
    case 1: bytes.erase(at, random() % 8); break;
    case 2: bytes.insert(at, extreme); break;
    case 3:
    case 4: bytes.replace(at, extreme.size(), extreme); break;
    default: bytes.replace(at, 1, 1, static_cast<char>(random() % 2 == 0 ? random() : random() % 64));
  }
}

TEST_CASE("the parsers accept the good files of the fuzzing corpus and refuse the others") {
  const std::vector<Seed> seeds = corpus();
  CHECK(!seeds.empty());
  for (const Seed& seed : seeds) {
    INFO(seed.target, "/", seed.name);
    CHECK(fuzz(seed.target, seed.bytes) == seed.name.starts_with("good"));
  }
}

TEST_CASE("a damaged file is read or refused") {
  constexpr int trials = 150;
  for (const Seed& seed : corpus()) {
    if (!is_container_target(seed.target) || !seed.name.starts_with("good")) continue;
    std::mt19937 random(1);
    int refused = 0;
    for (int trial = 0; trial < trials; ++trial) {
      std::string bytes = seed.bytes;
      for (int i = 0; i <= trial % 3; ++i) damage(bytes, random);
      INFO(seed.target, "/", seed.name, ", trial ", trial);
      CHECK_NOTHROW(refused += fuzz(seed.target, bytes) ? 0 : 1);
    }
    CHECK(refused > 0);
  }
}

}  // namespace
}  // namespace framepipe::test
