// A driver opens one kind of container. Each is a file or a folder here, and one line in drivers.inc.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/input.hpp"

namespace framepipe {

/// What a path shows at first sight.
struct Candidate {
  Candidate(std::string name, const InputOptions& config);

  std::string path;
  const InputOptions& options;
  std::string suffix;  ///< In lower case, with the dot.
  bool is_pipe = false;
  bool is_folder = false;
  std::string head;  ///< The first 4 KiB of a regular file.
};

struct Driver {
  /// Of the files that it takes from a folder of inputs.
  std::vector<std::string> suffixes;

  /// Whether the container is of its kind, even if damaged.
  bool (*probe)(const Candidate& candidate) = nullptr;

  /// Describes the samples, and gives what reads them. For an array in files, that is an ArrayInput.
  std::unique_ptr<InputSource> (*open)(const std::string& path, const InputOptions& options) = nullptr;

  /// Looks up a value that a config names. Null if the container has none.
  StoredValue (*read_value)(const std::string& path, const ValueLocation& location) = nullptr;

  /// What `input.dataset` can choose from, largest first. Null if there is no choice.
  std::vector<DatasetSummary> (*list_datasets)(const std::string& path) = nullptr;

  /// For a recording that any of several paths opens: the one that stands for them all. It reads no samples.
  std::string (*main_file)(const std::string& path) = nullptr;

  /// Suffixes that other kinds of file have too. A folder of inputs gives such a file only if a probe says yes.
  std::vector<std::string> shared_suffixes;
};

template <class Input>
std::unique_ptr<InputSource> open_as(const std::string& path, const InputOptions& options) {
  return std::make_unique<Input>(path, options);
}

#define FRAMEPIPE_DRIVER(name) const Driver& name();
#include "io/drivers/drivers.inc"
#undef FRAMEPIPE_DRIVER

}  // namespace framepipe
