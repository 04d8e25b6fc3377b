#include "io/write/probe_file.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/sites.hpp"
#include "io/json_attributes.hpp"
#include "io/write/pending_file.hpp"

namespace framepipe {

std::string probe_file_path(const std::string& samples) { return final_target(samples) + ".probe.json"; }

bool has_probe(const Signal& signal) {
  return std::ssize(list_of(signal.geometry, position_lists[0])) == signal.axes.vector.size;
}

std::string format_probe_file(const Signal& signal) {
  const auto vectors = static_cast<std::size_t>(signal.axes.vector.size);
  const auto list = [&](const char* name) {
    std::vector<double> values = list_of(signal.geometry, name);
    values.resize(vectors);
    return values;
  };
  std::vector<std::vector<double>> coordinates;
  for (const char* name : position_lists) {
    // To a picometre, which drops the rounding of the way through metres.
    for (double& value : coordinates.emplace_back(list(name))) value = std::round(value * 1e12) / 1e6;
  }
  const auto spread = [](const std::vector<double>& values) {
    return std::ranges::max(values) - std::ranges::min(values);
  };
  if (spread(coordinates[2]) > 0) coordinates.erase(std::ranges::min_element(coordinates, {}, spread));
  std::vector<Index> channels(vectors);
  std::iota(channels.begin(), channels.end(), 0);
  std::vector<Index> groups;
  for (const double group : list(group_list)) groups.push_back(std::llround(group));
  // Kilosort takes every key for a list of numbers, so there is no room for one that marks the file as ours.
  return format_json({{"chanMap", channels},
                      {"xc", coordinates[0]},
                      {"yc", coordinates[1]},
                      {"kcoords", groups},
                      {"n_chan", vectors}});
}

}  // namespace framepipe
