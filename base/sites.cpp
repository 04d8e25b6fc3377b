#include "base/sites.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/error.hpp"

namespace framepipe {
namespace {

constexpr std::size_t most_pairs = std::size_t{1} << 26;
/// Of a distance: 8 steps of 0.1 m must lie within 0.8 m.
constexpr double rounding = 1e-9;

std::size_t widest_coordinate(const std::vector<std::array<double, 3>>& positions) {
  std::array<double, 3> widths{};
  for (std::size_t i = 0; i < widths.size(); ++i) {
    const auto [low, high] = std::ranges::minmax(positions, {}, [i](const auto& position) { return position[i]; });
    widths[i] = high[i] - low[i];
  }
  return static_cast<std::size_t>(std::ranges::max_element(widths) - widths.begin());
}

}  // namespace

void forget_positions(Geometry& geometry) {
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

Sites::Sites(const Signal& signal)
    : positions_(static_cast<std::size_t>(signal.axes.vector.size)), groups_(groups_of(signal)) {
  bool listed = false;
  for (std::size_t c = 0; c < position_lists.size(); ++c) {
    const std::vector<double> values = list_of(signal.geometry, position_lists[c]);
    if (values.size() != positions_.size()) continue;
    listed = true;
    for (std::size_t i = 0; i < values.size(); ++i) positions_[i][c] = values[i];
  }
  if (listed) return;
  const Axis& axis = signal.axes.vector;
  if (axis.unit != "m" || (!axis.step && axis.coordinates.empty())) {
    throw UsageError(
        fmt::format("the positions of the {} vectors are not known{}; set input.positions or "
                    "input.vector_step",
                    axis.size, axis.unit.empty() || axis.unit == "m" ? "" : ", as their axis is in " + axis.unit));
  }
  for (Index i = 0; i < size(); ++i) positions_[static_cast<std::size_t>(i)][0] = axis.coordinate(i);
}

double Sites::distance(Index a, Index b) const {
  const std::array<double, 3>& p = position(a);
  const std::array<double, 3>& q = position(b);
  return std::sqrt((p[0] - q[0]) * (p[0] - q[0]) + (p[1] - q[1]) * (p[1] - q[1]) + (p[2] - q[2]) * (p[2] - q[2]));
}

Neighbours Sites::within(double outer, double inner) const {
  const double reach = outer * (1 + rounding);
  // Sorted by group, and then along the longest side, a vector's candidates are one run.
  const std::size_t side = widest_coordinate(positions_);
  const auto key = [&](std::int32_t v) { return std::pair(group(v), position(v)[side]); };
  std::vector<std::int32_t> sorted(positions_.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::sort(sorted, {}, key);

  Neighbours near;
  for (Index v = 0; v < size(); ++v) {
    const std::pair last(group(v), position(v)[side] + reach);
    auto other = std::ranges::lower_bound(sorted, std::pair(group(v), position(v)[side] - reach), {}, key);
    for (; other != sorted.end() && key(*other) <= last; ++other) {
      const double apart = distance(v, *other);
      if (apart > inner * (1 + rounding) && apart <= reach) near.vectors.push_back(*other);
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
