#pragma once

#include <functional>

#include "pipeline/batch/delivery.hpp"

namespace framepipe {

/// Shares the result of one run out to the outputs along one role.
class RoutingSink : public Sink {
 public:
  struct Route {
    Delivery* delivery;
    Range points;                  ///< Rising from route to route. Points that no route takes are dropped.
    Index at = 0;                  ///< The place of the first of them in the output.
    std::function<void()> filled;  ///< Called, if set, as soon as the output has all its values.
  };

  RoutingSink(Role role, std::vector<Route> routes) : role_(role), routes_(std::move(routes)) {}

  void begin(const Shape& block, Index cache_bytes) override;
  void write(const View& from) override;
  /// An output may span several runs, so it is committed by whoever knows of them all.
  void commit(const std::vector<SideArray>& /*side_arrays*/) override {}

 private:
  Role role_;
  std::vector<Route> routes_;
  Shape block_;
  Index cache_bytes_each_ = 0;
};

}  // namespace framepipe
