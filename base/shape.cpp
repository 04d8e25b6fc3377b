#include "base/shape.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace framepipe {

const char* name_of(Role role) { return PerRole<const char*>{"frame", "vector", "sample"}[role]; }

Order with_fastest(Order order, Role role) {
  auto* place = std::find(order.begin(), order.end(), role);
  std::rotate(place, place + 1, order.end());
  return order;
}

Role fastest_role(const Order& order, const Shape& shape) {
  const auto found = std::find_if(order.rbegin(), order.rend(), [&](Role role) { return shape[role] > 1; });
  return found == order.rend() ? order.back() : *found;
}

bool same_storage(const Order& a, const Order& b, const Shape& shape) {
  const auto significant = [&](Order order) {
    for (const Role role : all_roles) {
      if (shape[role] == 1) order = with_fastest(order, role);
    }
    return order;
  };
  return significant(a) == significant(b);
}

Shape run_shape(const Shape& shape, const Order& order, Index values) {
  Shape run;
  for (auto role = order.rbegin(); role != order.rend(); ++role) {
    const Index size = std::max<Index>(shape[*role], 1);
    run[*role] = std::clamp<Index>(values, 1, size);
    values /= size;
  }
  return run;
}

std::string to_string(const Shape& shape) {
  return fmt::format("{} x {} x {}", shape.frame, shape.vector, shape.sample);
}

Tiling::Tiling(const Box& box, const Shape& tile, const Order& order) : box_(box), tile_(tile), order_(order) {
  for (const Role role : all_roles) counts_[role] = box[role].empty() ? 0 : ceil_div(box[role].size(), tile[role]);
}

Box Tiling::operator[](Index number) const {
  Box tile;
  for (auto role = order_.rbegin(); role != order_.rend(); ++role) {
    const Index begin = box_[*role].begin + number % counts_[*role] * tile_[*role];
    tile[*role] = {begin, std::min(begin + tile_[*role], box_[*role].end)};
    number /= counts_[*role];
  }
  return tile;
}

}  // namespace framepipe
