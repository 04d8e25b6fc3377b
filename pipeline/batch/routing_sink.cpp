#include "pipeline/batch/routing_sink.hpp"

#include <algorithm>

#include "pipeline/batch/dense_pieces.hpp"

namespace framepipe {

RoutingSink::RoutingSink(const Shape& shape, Role role, bool compressed, std::vector<Route> routes)
    : shape_(shape), role_(role), compressed_(compressed), block_(shape) {
  for (Route& route : routes) {
    Output& output = outputs_.emplace_back();
    output.values_left = count(shape) / shape[role] * route.points.size();
    output.route = std::move(route);
  }
}

void RoutingSink::begin(const Shape& block, Index cache_bytes) {
  block_ = block;
  // The outputs that two lanes' blocks reach are open together.
  const auto outputs = static_cast<Index>(outputs_.size());
  const Index points = outputs_.back().route.points.end - outputs_.front().route.points.begin;
  cache_bytes_each_ = cache_bytes / std::min(outputs, 1 + 2 * ceil_div(block[role_], ceil_div(points, outputs)));
}

Sink& RoutingSink::sink_of(Output& output) {
  const std::scoped_lock lock(output.mutex);
  if (!output.sink) {
    Shape block = block_;
    block[role_] = std::min(block[role_], output.route.points.size());
    std::unique_ptr<Sink> sink = output.route.create();
    sink->begin(block, cache_bytes_each_);
    output.sink = std::move(sink);
  }
  return *output.sink;
}

void RoutingSink::write(const View& from) {
  const Range points = from.box[role_];
  auto output = std::partition_point(outputs_.begin(), outputs_.end(),
                                     [&](const Output& each) { return each.route.points.end <= points.begin; });
  for (; output != outputs_.end() && output->route.points.begin < points.end; ++output) {
    Box share = from.box;
    share[role_] = intersect(points, output->route.points);
    Sink& sink = sink_of(*output);
    transfer_densely(from.slice(share), role_, output->route.points.begin, Transfer::write, compressed_,
                     [&](const View& piece) { sink.write(piece); });
    std::unique_lock lock(output->mutex);
    output->values_left -= count(share);
    const bool full = output->values_left == 0;
    lock.unlock();
    if (full && &*output != &outputs_.back()) close(*output, {});
  }
}

void RoutingSink::commit(const std::vector<SideArray>& side_arrays) {
  // Tables belong to the recording's last output alone, also when only earlier ones are being remade.
  const bool ends_recording = outputs_.back().route.points.end == shape_[role_];
  close(outputs_.back(), ends_recording ? side_arrays : std::vector<SideArray>{});
}

void RoutingSink::close(Output& output, const std::vector<SideArray>& side_arrays) {
  output.sink->commit(side_arrays);
  output.sink.reset();
  output.route.committed();
}

}  // namespace framepipe
