#include "pipeline/batch/timed_outputs.hpp"

#include <algorithm>

namespace framepipe {

const std::vector<TimedOutputs::Entry>& TimedOutputs::all() {
  if (all_) return *all_;
  std::vector<Entry>& found = all_.emplace();
  for (std::string& path : pattern_.existing()) found.push_back({pattern_.time_in(path), std::move(path)});
  std::ranges::stable_sort(found, {}, &Entry::time);
  return found;
}

std::vector<std::string> TimedOutputs::within(Range times) {
  std::vector<std::string> paths;
  auto entry = std::ranges::partition_point(all(), [&](const Entry& each) { return each.time < times.begin; });
  for (; entry != all().end() && entry->time < times.end; ++entry) paths.push_back(entry->path);
  return paths;
}

}  // namespace framepipe
