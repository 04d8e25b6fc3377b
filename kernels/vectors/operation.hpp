#pragma once

#include "base/sites.hpp"
#include "kernels/runtime/operation.hpp"
#include "kernels/vectors/neighbours.hpp"
#include "kernels/vectors/runs.hpp"

namespace framepipe::vectors {

/// An operation that reads a list of neighbours for each vector.
class OnNeighbours : public LineOperation {
 public:
  OnNeighbours(std::string name, const ArrayInfo& array, const Neighbourhoods& near)
      : LineOperation(std::move(name), array, array, Role::vector, Need::whole,
                      {.lines_wanted = panel_bytes / array.type.bytes()}),
        starts_(near.starts),
        vectors_(near.vectors) {}

  Order input_order(Backend /*backend*/, const Order& at_hand) const override { return with_frames_slowest(at_hand); }

 protected:
  Lists lists(Context& context) const { return {context.table(starts_), context.table(vectors_)}; }
  Index panels_bytes() const { return 2 * input().shape.vector * panel_bytes; }

 private:
  Table<Index> starts_;
  Table<std::int32_t> vectors_;
};

}  // namespace framepipe::vectors
