#include "base/signal.hpp"

#include <algorithm>
#include <cmath>

namespace framepipe {

double Axis::coordinate(Index point) const {
  if (!coordinates.empty()) return coordinates[static_cast<std::size_t>(point)];
  const auto next = std::ranges::upper_bound(breaks, point, {}, &Break::point);
  const Break from = next == breaks.begin() ? Break{0, start} : next[-1];
  return from.coordinate + static_cast<double>(point - from.point) * step.value_or(1);
}

std::vector<Range> Axis::stretches() const {
  std::vector<Range> runs{{0, size}};
  for (const Break& next : breaks) {
    runs.back().end = next.point;
    runs.push_back({next.point, size});
  }
  return runs;
}

Axis Axis::part(Range points) const {
  Axis result{points.size(), step || !coordinates.empty() ? coordinate(points.begin) : start, step, unit};
  if (!coordinates.empty()) {
    const auto at = [&](Index point) { return Coordinates::Iterator{&coordinates, static_cast<std::size_t>(point)}; };
    result.coordinates = std::vector<double>(at(points.begin), at(points.end));
  }
  auto next = std::ranges::upper_bound(breaks, points.begin, {}, &Break::point);
  for (; next != breaks.end() && next->point < points.end; ++next) {
    result.breaks.push_back({next->point - points.begin, next->coordinate});
  }
  return result;
}

void Axis::unlist_if_even() {
  if (coordinates.size() < 2 || unit.empty()) return;
  const double spacing = (coordinates.back() - coordinates.front()) / static_cast<double>(coordinates.size() - 1);
  const auto uneven = [&](double a, double b) { return !(std::abs(b - a - spacing) < 1e-6 * std::abs(spacing)); };
  if (std::ranges::adjacent_find(coordinates, uneven) != coordinates.end()) return;
  start = coordinates.front();
  step = spacing;
  coordinates.clear();
}

Order Signal::order() const {
  Order result = all_roles;
  for (const Dimension& dimension : dimensions) result = with_fastest(result, dimension.role);
  return result;
}

void Signal::resize(Role role, Index size) {
  if (axes[role].size == size) return;
  axes[role].size = size;
  const auto has_role = [role](const Dimension& dimension) { return dimension.role == role; };
  const auto first = std::find_if(dimensions.begin(), dimensions.end(), has_role);
  if (first == dimensions.end()) {
    dimensions.insert(dimensions.begin(), {role, size});
    return;
  }
  first->size = size;
  dimensions.erase(std::remove_if(first + 1, dimensions.end(), has_role), dimensions.end());
}

}  // namespace framepipe
