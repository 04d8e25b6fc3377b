#include "base/sites.hpp"

#include "base/acquisition.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace framepipe {
namespace {

constexpr std::size_t most_pairs = std::size_t{1} << 26;
/// Of a distance: 8 steps of 0.1 m must lie within 0.8 m.
constexpr double rounding = 1e-9;

std::size_t widest_coordinate(const std::vector<VectorSite>& sites) {
  std::array<double, 3> widths{};
  for (std::size_t c = 0; c < widths.size(); ++c) {
    const auto [low, high] = std::ranges::minmax(sites, {}, [c](const VectorSite& site) { return site.position[c]; });
    widths[c] = high.position[c] - low.position[c];
  }
  return static_cast<std::size_t>(std::ranges::max_element(widths) - widths.begin());
}

std::pair<std::int32_t, double> place_in_order(const VectorSite& site) { return {site.group, site.along}; }

/// One list for each coordinate.
std::vector<std::vector<double>> coordinates_of(const Signal& signal) {
  const Axis& axis = signal.axes.vector;
  std::vector<std::vector<double>> lists;
  for (const char* name : position_lists) {
    if (auto values = list_of(signal.geometry, name); std::ssize(values) == axis.size)
      lists.push_back(std::move(values));
  }
  if (!lists.empty()) return lists;
  if (axis.unit.empty() ? !axis.step : axis.unit != "m" || (!axis.step && axis.coordinates.empty())) {
    throw UsageError(fmt::format(
        "the positions of the {} vectors are not known{}; set input.positions or input.vector_step", axis.size,
        axis.unit.empty() || axis.unit == "m" ? "" : ", as their axis is in " + printable(axis.unit)));
  }
  lists.emplace_back();
  for (Index v = 0; v < axis.size; ++v) lists.back().push_back(axis.coordinate(v));
  return lists;
}

}  // namespace

void forget_positions(Geometry& geometry) {
  forget_pairs(geometry);
  for (const char* name : position_lists) geometry.erase(name);
  for (const char* name : {"elements", group_list, delay_list}) geometry.erase(name);
}

std::vector<std::int32_t> groups_of(const Signal& signal) {
  std::vector<std::int32_t> groups(static_cast<std::size_t>(signal.axes.vector.size));
  const std::vector<double> labels = list_of(signal.geometry, group_list);
  if (labels.size() != groups.size()) return groups;
  std::map<double, std::int32_t> numbers;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    groups[i] = numbers.emplace(labels[i], static_cast<std::int32_t>(numbers.size())).first->second;
  }
  return groups;
}

Index Neighbourhoods::longest() const {
  Index most = 0;
  for (Index v = 0; v < size(); ++v) most = std::max(most, std::ssize(of(v)));
  return most;
}

Sites::Sites(const Signal& signal) {
  const std::vector<std::vector<double>> coordinates = coordinates_of(signal);
  for (const std::int32_t group : groups_of(signal)) {
    VectorSite site{.group = group, .vector = static_cast<std::int32_t>(sites_.size())};
    for (std::size_t c = 0; c < coordinates.size(); ++c) site.position[c] = coordinates[c][sites_.size()];
    sites_.push_back(site);
  }
  const std::size_t widest = widest_coordinate(sites_);
  for (VectorSite& site : sites_) site.along = site.position[widest];
}

std::vector<VectorSite> Sites::sorted() const {
  std::vector<VectorSite> all = sites_;
  std::ranges::stable_sort(all, {}, place_in_order);
  return all;
}

Neighbourhoods Sites::within(double outer, double inner) const {
  const double reach = outer * (1 + rounding);
  const std::vector<VectorSite> all = sorted();
  Neighbourhoods near;
  for (const VectorSite& own : sites_) {
    const std::pair last(own.group, own.along + reach);
    auto other = std::ranges::lower_bound(all, std::pair(own.group, own.along - reach), {}, place_in_order);
    for (; other != all.end() && place_in_order(*other) <= last; ++other) {
      const double apart = own.distance_to(*other);
      if (apart > inner * (1 + rounding) && apart <= reach) near.vectors.push_back(other->vector);
    }
    if (near.vectors.size() > most_pairs) {
      throw UsageError(
          fmt::format("over {} pairs of the {} vectors lie within {:g} m of each other; give a shorter "
                      "distance",
                      most_pairs, size(), outer));
    }
    std::sort(near.vectors.begin() + near.starts.back(), near.vectors.end());
    near.starts.push_back(std::ssize(near.vectors));
  }
  return near;
}

}  // namespace framepipe
