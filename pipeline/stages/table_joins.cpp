#include "pipeline/stages/table_joins.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <string_view>

namespace framepipe {
namespace {

template <class T, class Columns>
std::span<T> values_of(Columns& columns, std::string_view name) {
  auto& bytes = std::ranges::find(columns, name, &SideArray::name)->bytes;
  return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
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

/// For lines that lie across time: each stretch adds its own along one of the table's two dimensions.
std::vector<SideArray> side_by_side(const std::vector<TablePart>& parts, std::size_t dimension) {
  std::vector<SideArray> all = without_values(parts.front().columns);
  for (std::size_t c = 0; c < all.size(); ++c) {
    const Index rows = dimension == 0 ? 1 : all[c].shape[0];
    const Index per_point = dimension == 0 ? all[c].shape[1] : 1;
    for (Index row = 0; row < rows; ++row) {
      all[c].shape[dimension] = 0;
      for (const TablePart& part : parts) {
        append(all[c], part.columns[c], row * part.columns[c].shape[1], part.points * per_point);
        all[c].shape[dimension] += part.points;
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

std::vector<SideArray> join_events(const std::vector<TablePart>& parts, Role time) {
  const auto along_time = time == Role::frame ? std::vector{"frame"} : std::vector{"start", "stop", "peak"};
  std::vector<SideArray> all = without_values(parts.front().columns);
  Index offset = 0;
  for (const TablePart& part : parts) {
    const Index rows = part.columns.front().shape[0];
    for (std::size_t c = 0; c < all.size(); ++c) append(all[c], part.columns[c], 0, rows);
    for (const char* name : along_time) {
      for (Index& point : values_of<Index>(all, name).last(static_cast<std::size_t>(rows))) point += offset;
    }
    offset += part.points;
  }

  const auto frame = values_of<const Index>(all, "frame");
  const auto vector = values_of<const Index>(all, "vector");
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
  return along == time ? pooled(parts) : side_by_side(parts, time == Role::frame ? 0 : 1);
}

}  // namespace framepipe
