#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "io/stream.hpp"

namespace framepipe {

/// Shares a result out to several outputs along one role. Each is created at its first value, and appears as soon as
/// it is full, so that an interrupted run keeps what it has done. The last one waits for `commit` and its side arrays.
class RoutingSink : public Sink {
 public:
  struct Route {
    Range points;  ///< Rising from route to route. Points that no route takes are dropped.
    std::function<std::unique_ptr<Sink>()> create;
    std::function<void()> committed;
  };

  /// `shape` is that of the whole result.
  RoutingSink(const Shape& shape, Role role, bool compressed, std::vector<Route> routes);

  void begin(const Shape& block, Index cache_bytes) override;
  void write(const View& from) override;
  void commit(const std::vector<SideArray>& side_arrays) override;

 private:
  struct Output {
    Route route;
    std::mutex mutex;
    std::unique_ptr<Sink> sink;
    Index values_left = 0;
  };

  Sink& sink_of(Output& output);
  static void close(Output& output, const std::vector<SideArray>& side_arrays);

  Shape shape_;
  Role role_;
  bool compressed_;
  Shape block_;
  Index cache_bytes_each_ = 0;
  std::deque<Output> outputs_;
};

}  // namespace framepipe
