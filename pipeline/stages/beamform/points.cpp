#include <fmt/core.h>

#include <algorithm>

#include "pipeline/stages/beamform/given.hpp"

namespace framepipe::beams {

Numbers transposed(const Numbers& table) {
  Numbers result{{}, std::ssize(table.values) / table.columns};
  for (Index i = 0; i < std::ssize(table.values); ++i) {
    result.values.push_back(table.values[i % result.columns * table.columns + i / result.columns]);
  }
  return result;
}

std::vector<Point> points_in(const char* option, const Numbers& table) {
  const auto is_point = [](Index numbers) { return numbers == 2 || numbers == 3; };
  const Index size = std::ssize(table.values);
  const Index columns = table.columns == 0 ? size : table.columns;
  if (!is_point(columns) && is_point(size / columns)) return points_in(option, transposed(table));
  if (!is_point(columns)) {
    throw OptionError(option,
                      fmt::format("{} has rows of {} numbers; give [x, z] or [x, y, z] in each", option, columns));
  }
  std::vector<Point> points;
  for (auto row = table.values.begin(); row != table.values.end(); row += columns) {
    points.push_back({row[0], columns == 3 ? row[1] : 0, row[columns - 1]});
  }
  return points;
}

std::vector<Point> points_in(const Geometry& geometry, const PointLists& names) {
  std::vector<Point> points(list_of(geometry, names[0]).size());
  const std::array axes{&Point::x, &Point::y, &Point::z};
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const std::vector<double> values = list_of(geometry, names[k]);
    for (std::size_t i = 0; values.size() == points.size() && i < points.size(); ++i) points[i].*axes[k] = values[i];
  }
  return points;
}

double spacing_of(std::vector<Point> points) {
  std::ranges::sort(points, {}, [](const Point& point) { return std::array{point.x, point.y, point.z}; });
  points.erase(std::unique(points.begin(), points.end()), points.end());
  std::vector<double> gaps;
  for (std::size_t i = 1; i < points.size(); ++i) gaps.push_back(length_of(points[i] - points[i - 1]));
  std::ranges::sort(gaps);
  return gaps.empty() ? 0 : gaps[(gaps.size() - 1) / 2];
}

}  // namespace framepipe::beams
