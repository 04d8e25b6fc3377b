// Decides which datasets of a file hold the samples, and in which format.
#pragma once

#include <string>
#include <vector>

#include "io/formats/format.hpp"

namespace framepipe {

struct ChosenDataset {
  std::string path;  ///< Absolute. With `*` it names a stack.
  std::vector<hdf5::Node> members;
  const formats::Format* format = nullptr;  ///< Never null; it may be the format "unknown".
  std::string origin;
  std::vector<std::string> notes;

  bool stacked() const { return path.find('*') != std::string::npos; }
};

/// `wanted` is `input.dataset`, and may be empty.
ChosenDataset choose_samples(const hdf5::Node& root, const std::string& wanted);

/// The datasets that `pattern` names, in natural order. Throws UsageError, which blames `key`, if there are none.
std::vector<hdf5::Node> require_datasets(const hdf5::Node& root, const std::string& pattern, const std::string& key);

std::vector<DatasetSummary> list_hdf5_datasets(const std::string& path);

}  // namespace framepipe
