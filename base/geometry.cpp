#include "base/geometry.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/acquisition.hpp"
#include "base/sites.hpp"

namespace framepipe {
namespace {

constexpr std::array per_element{element_lists[0], element_lists[1], element_lists[2], normal_lists[0], normal_lists[1],
                                 normal_lists[2],  "position_x",     "position_y",     "position_z"};
constexpr std::array per_transmit{"angles",        "delays",       "wavefronts",    source_lists[0], source_lists[1],
                                  source_lists[2], direction_list, firing_row_list, elevation_list};

/// The lists that tell the transmits apart.
std::vector<std::vector<double>*> varying_lists(Geometry& geometry) {
  std::vector<std::vector<double>*> lists;
  for (const char* name : per_transmit) {
    const auto known = geometry.find(name);
    if (known != geometry.end() && known->second.size() > 1) lists.push_back(&known->second);
  }
  return lists;
}

double value_for(const std::vector<double>& list, Index frame) {
  return list[static_cast<std::size_t>(frame) % list.size()];
}

bool is_constant(const std::vector<double>& list, Range frames) {
  for (Index i = 1; i < std::min<Index>(frames.size(), std::ssize(list)); ++i) {
    if (value_for(list, frames.begin + i) != value_for(list, frames.begin)) return false;
  }
  return true;
}

/// The length of the shortest run of which `items` is a whole number of repeats.
std::size_t period_of(const std::vector<Index>& items) {
  for (std::size_t period = 1; period < items.size(); ++period) {
    if (items.size() % period == 0 &&
        std::equal(items.begin() + static_cast<Index>(period), items.end(), items.begin())) {
      return period;
    }
  }
  return items.size();
}

}  // namespace

std::vector<double> list_of(const Geometry& geometry, const std::string& name) {
  const auto known = geometry.find(name);
  return known == geometry.end() ? std::vector<double>() : known->second;
}

Geometry with_vectors(Geometry geometry, Index before, Index after, FunctionRef<double(Index)> place) {
  // With pairs, the elements stay as they are, and each vector names its own.
  const bool pairs = geometry.contains(pair_lists[0]);
  for (Index i = 0; pairs && i < after; ++i) {
    if (place(i) != std::floor(place(i))) forget_pairs(geometry);
  }
  for (const char* name : per_element) {
    const std::vector<double> old = list_of(geometry, name);
    if (std::ssize(old) != before || (pairs && !std::string_view(name).starts_with("position"))) continue;
    std::vector<double>& values = geometry[name] = {};
    for (Index i = 0; i < after; ++i) {
      const auto left = static_cast<std::size_t>(std::min(place(i), static_cast<double>(before - 1)));
      // Beyond the last element, the last spacing goes on.
      const std::size_t right = std::min(left + 1, old.size() - 1);
      const double spacing = right == 0 ? 0 : old[right] - old[right - 1];
      values.push_back(old[left] + (place(i) - static_cast<double>(left)) * spacing);
    }
  }
  // These have no values in between.
  for (const char* name : {group_list, delay_list, pair_lists[0], pair_lists[1]}) {
    const std::vector<double> old = list_of(geometry, name);
    if (std::ssize(old) != before) continue;
    std::vector<double>& values = geometry[name] = {};
    for (Index i = 0; i < after; ++i)
      values.push_back(old[std::min(static_cast<std::size_t>(place(i)), old.size() - 1)]);
  }
  return geometry;
}

void forget_pairs(Geometry& geometry) {
  if (geometry.erase(pair_lists[0]) + geometry.erase(pair_lists[1]) == 0) return;
  geometry["wavefronts"] = {number_of(Wavefront::mixed)};
}

Geometry with_frames(Geometry geometry, Index frames, FunctionRef<Range(Index)> sources) {
  const std::vector<std::vector<double>*> lists = varying_lists(geometry);
  if (lists.empty()) return geometry;
  std::vector<Index> transmits;
  for (Index i = 0; i < frames; ++i) {
    const auto keeps_one = [&](const std::vector<double>* list) { return is_constant(*list, sources(i)); };
    if (!std::ranges::all_of(lists, keeps_one)) return without_transmits(std::move(geometry));
    transmits.push_back(sources(i).begin % std::ssize(*lists.front()));
  }
  // What repeats is a new image: every third frame of three angles is one angle of many images.
  transmits.resize(period_of(transmits));
  for (std::vector<double>* list : lists) {
    const std::vector<double> old = *list;
    list->clear();
    for (const Index transmit : transmits) list->push_back(value_for(old, transmit));
  }
  return geometry;
}

Geometry with_blended_frames(Geometry geometry) {
  const auto alike = [](const std::vector<double>* list) { return is_constant(*list, {0, std::ssize(*list)}); };
  if (std::ranges::all_of(varying_lists(geometry), alike)) return geometry;
  return without_transmits(std::move(geometry));
}

Geometry without_transmits(Geometry geometry) {
  const std::vector<double> fronts = list_of(geometry, "wavefronts");
  std::size_t known = 0;
  for (const char* name : per_transmit) known += geometry.erase(name);
  const auto other = std::ranges::find_if(fronts, [](double front) {
    return front != number_of(Wavefront::plane) && front != number_of(Wavefront::absent);
  });
  if (known > 0) geometry["wavefronts"] = {other == fronts.end() ? number_of(Wavefront::mixed) : *other};
  return geometry;
}

}  // namespace framepipe
