#include "pipeline/stages/table_joins.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <string_view>
#include <utility>

namespace framepipe {
namespace {

template <class T, class Columns>
std::span<T> values_of(Columns& columns, std::string_view name) {
  auto& bytes = std::ranges::find(columns, name, &SideArray::name)->bytes;
  return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
}

bool has(const std::vector<SideArray>& columns, std::string_view name) {
  return std::ranges::find(columns, name, &SideArray::name) != columns.end();
}

void append(SideArray& to, const SideArray& from, Index first, Index count) {
  const auto begin = from.bytes.begin() + first * from.type.bytes();
  to.bytes.insert(to.bytes.end(), begin, begin + count * from.type.bytes());
}

std::vector<SideArray> without_values(const std::vector<SideArray>& columns) {
  std::vector<SideArray> empty;
  empty.reserve(columns.size());
  for (const SideArray& column : columns) empty.push_back({column.group, column.name, column.shape, column.type, {}});
  return empty;
}

/// For lines that lie across time: each stretch adds its own along one dimension.
std::vector<SideArray> side_by_side(const std::vector<TablePart>& parts, std::size_t dimension) {
  std::vector<SideArray> all = without_values(parts.front().columns);
  for (std::size_t c = 0; c < all.size(); ++c) {
    std::vector<Index>& shape = all[c].shape;
    const auto own = shape.begin() + static_cast<Index>(dimension);
    const Index rows = std::accumulate(shape.begin(), own, Index{1}, std::multiplies{});
    const Index per_entry = std::accumulate(own + 1, shape.end(), Index{1}, std::multiplies{});
    for (Index row = 0; row < rows; ++row) {
      *own = 0;
      for (const TablePart& part : parts) {
        const Index entries = std::min(part.points, part.columns[c].shape[dimension]);
        append(all[c], part.columns[c], row * part.columns[c].shape[dimension] * per_entry, entries * per_entry);
        *own += entries;
      }
    }
  }
  return all;
}

/// For lines that run through all stretches.
std::vector<SideArray> pooled(const std::vector<TablePart>& parts) {
  constexpr double none = std::numeric_limits<double>::quiet_NaN();
  std::vector<SideArray> all = parts.front().columns;
  for (SideArray& column : all) std::ranges::fill(column.bytes, std::byte{});
  const auto mean = values_of<double>(all, "mean");
  const auto rms = values_of<double>(all, "rms");
  const auto min = values_of<double>(all, "min");
  const auto max = values_of<double>(all, "max");
  const auto missing = values_of<Index>(all, "missing");
  std::ranges::fill(min, none);
  std::ranges::fill(max, none);
  const std::size_t per_line = mean.size() / rms.size();  // Two for complex data.
  Index points = 0;
  for (const TablePart& part : parts) {
    const auto own = [&](std::string_view name) { return values_of<const double>(part.columns, name); };
    const auto [own_mean, own_rms, own_min, own_max] = std::array{own("mean"), own("rms"), own("min"), own("max")};
    const auto own_missing = values_of<const Index>(part.columns, "missing");
    points += part.points;
    for (std::size_t line = 0; line < rms.size(); ++line) {
      missing[line] += std::min(own_missing[line], part.points);
      const auto present = static_cast<double>(part.points - own_missing[line]);
      if (present <= 0) continue;
      for (std::size_t i = line * per_line; i < (line + 1) * per_line; ++i) mean[i] += present * own_mean[i];
      rms[line] = std::hypot(rms[line], std::sqrt(present) * own_rms[line]);
      min[line] = std::fmin(min[line], own_min[line]);
      max[line] = std::fmax(max[line], own_max[line]);
    }
  }
  for (std::size_t i = 0; i < mean.size(); ++i) mean[i] /= static_cast<double>(points - missing[i / per_line]);
  for (std::size_t i = 0; i < rms.size(); ++i) rms[i] /= std::sqrt(static_cast<double>(points - missing[i]));
  return all;
}

}  // namespace

void move_rows(std::vector<SideArray>& columns, Role time, Index by) {
  for (const char* name : time == Role::frame ? std::vector{"frame"} : std::vector{"start", "stop", "peak"}) {
    if (!has(columns, name)) continue;
    for (Index& point : values_of<Index>(columns, name)) point += by;
  }
}

std::vector<SideArray> join_events(const std::vector<TablePart>& parts, Role time) {
  std::vector<SideArray> all = without_values(parts.front().columns);
  std::erase_if(all, [&](const SideArray& column) {
    return std::ranges::any_of(parts, [&](const TablePart& part) { return !has(part.columns, column.name); });
  });
  Index offset = 0;
  for (const TablePart& part : parts) {
    const Index rows = part.columns.front().shape[0];
    std::vector<SideArray> moved = part.columns;
    move_rows(moved, time, std::exchange(offset, offset + part.points));
    for (SideArray& column : all) append(column, *std::ranges::find(moved, column.name, &SideArray::name), 0, rows);
  }

  const auto frame = values_of<const Index>(all, "frame");
  const auto vector = has(all, "vector") ? values_of<const Index>(all, "vector") : frame;
  std::vector<std::size_t> order(frame.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t row) { return std::pair(frame[row], vector[row]); });
  std::vector<SideArray> sorted = without_values(all);
  for (std::size_t c = 0; c < all.size(); ++c) {
    sorted[c].shape.assign(1, std::ssize(order));
    for (const std::size_t row : order) append(sorted[c], all[c], static_cast<Index>(row), 1);
  }
  return sorted;
}

std::vector<SideArray> join_statistics(const std::vector<TablePart>& parts, Role time, Role along) {
  const std::size_t dimensions = parts.front().columns.front().shape.size();  // Groups of frames add one.
  if (along == time && dimensions == 2) return pooled(parts);
  return side_by_side(parts, time == Role::frame ? 0 : dimensions - 1);
}

}  // namespace framepipe
