#include "pipeline/batch/routing_sink.hpp"

#include <algorithm>

namespace framepipe {

void RoutingSink::begin(const Shape& block, Index cache_bytes) {
  block_ = block;
  if (routes_.empty()) return;
  // The outputs that two lanes' blocks reach are open together.
  const Index outputs = std::ssize(routes_);
  const Index points = routes_.back().points.end - routes_.front().points.begin;
  cache_bytes_each_ = cache_bytes / std::min(outputs, 1 + 2 * ceil_div(block[role_], ceil_div(points, outputs)));
}

void RoutingSink::write(const View& from) {
  const Range points = from.box[role_];
  auto route =
      std::ranges::partition_point(routes_, [&](const Route& each) { return each.points.end <= points.begin; });
  for (; route != routes_.end() && route->points.begin < points.end; ++route) {
    Box share = from.box;
    share[role_] = intersect(points, route->points);
    const bool full =
        route->delivery->write(from.slice(share), role_, route->points.begin - route->at, block_, cache_bytes_each_);
    if (routes_.size() == 1) route->delivery->throw_any_failure();
    if (full && route->filled) route->filled();
  }
}

}  // namespace framepipe
