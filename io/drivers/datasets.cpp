#include "io/drivers/datasets.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/array/slab.hpp"

namespace framepipe {
namespace {

std::string_view without_slashes(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of('/'), name.size()));
  return name.substr(0, name.find_last_not_of('/') + 1);
}

}  // namespace

Datasets largest_first(Datasets datasets) {
  std::ranges::sort(datasets, [](const DatasetSummary& a, const DatasetSummary& b) {
    return product(a.shape) != product(b.shape) ? product(a.shape) > product(b.shape) : natural_less(a.path, b.path);
  });
  return datasets;
}

std::string listing(const Datasets& datasets) {
  constexpr std::size_t most_listed = 12;
  std::string text;
  for (std::size_t i = 0; i < std::min(datasets.size(), most_listed); ++i) {
    text +=
        fmt::format("\n  {}  ({}, {})", printable(datasets[i].path), to_string(datasets[i].shape), datasets[i].dtype);
  }
  if (datasets.size() > most_listed) text += fmt::format("\n  and {} more", datasets.size() - most_listed);
  return text;
}

std::size_t named_dataset(const std::string& path, const Datasets& datasets, const std::string& name,
                          const std::string& key) {
  for (std::size_t i = 0; i < datasets.size(); ++i) {
    if (without_slashes(datasets[i].path) == without_slashes(name)) return i;
  }
  throw UsageError(fmt::format("{}: {} names no dataset. {}", path, printable(name),
                               datasets.empty() ? "The file has no numeric datasets."
                                                : fmt::format("Set {} to one of:{}", key, listing(datasets))));
}

std::size_t wanted_or_first(const std::string& path, const Datasets& datasets, const std::string& wanted,
                            std::vector<std::string>& notes) {
  if (!wanted.empty()) return named_dataset(path, datasets, wanted);
  if (datasets.empty()) throw RunError(path + ": holds no samples. Check that it is the right file.");
  if (datasets.size() > 1) {
    notes.push_back(fmt::format("reading {}, the first of {} sets of samples; input.dataset chooses another",
                                datasets[0].path, datasets.size()));
  }
  return 0;
}

void require_clear_leader(const std::string& path, const Datasets& datasets) {
  if (datasets.empty()) throw RunError(path + ": holds no numeric dataset. Check that it is the right file.");
  if (datasets.size() == 1 || product(datasets[0].shape) >= 4 * product(datasets[1].shape)) return;
  throw UsageError(fmt::format("{}: cannot tell which dataset holds the samples. Set input.dataset to one of:{}", path,
                               listing(datasets)));
}

}  // namespace framepipe
