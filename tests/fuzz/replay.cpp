#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>

#include "tests/fuzz/targets.hpp"

TEST_CASE("the parsers accept the good files of the fuzzing corpus and refuse the others") {
  int files = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(CORPUS)) {
    if (!entry.is_regular_file()) continue;
    std::string bytes(entry.file_size(), '\0');
    std::ifstream(entry.path(), std::ios::binary).read(bytes.data(), std::ssize(bytes));
    const std::string target = entry.path().parent_path().filename().string();
    const std::string name = entry.path().filename().string();
    INFO(target, "/", name);
    CHECK(framepipe::test::fuzz(target, bytes) == name.starts_with("good"));
    ++files;
  }
  CHECK(files > 0);
}
