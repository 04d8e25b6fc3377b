// The branches of a fork as one operation, so that the planner cuts the shared steps to suit them all.
#pragma once

#include "pipeline/engine/branch.hpp"

namespace framepipe {

/// Cells along one role of the shared array. Each point of a branch belongs to the cell that holds its middle.
struct Cells {
  Index width = 1;   ///< That of the coarsest points, such as frames, which so need no margin.
  Index offset = 0;  ///< Of the first cell: 0 or less.
  Index size = 1;
  Range wanted;
  // The widest margins of any branch, and all that they need.
  Index before = 0;
  Index after = 0;
  Range reach;

  Index edge(Index cell) const { return offset + cell * width; }
  Index holding(double place) const;
  /// Those that a track passes through.
  Range of(const Track& track) const;
  /// The track's first point from a cell on.
  Index first_point(const Track& track, Index cell) const;
};

/// It is never run. Its output is the cells, and its input what the branches need for them.
class FanOut final : public Operation {
 public:
  /// With `all`, the blocks cover the whole array, whatever the branches need.
  static std::shared_ptr<FanOut> make(std::vector<Branch> branches, const PerRole<bool>& cut, bool all);
  FanOut(std::vector<Branch> branches, const PerRole<Cells>& cells, const Shape& shape);

  const std::vector<Branch>& branches() const { return branches_; }
  const Cells& cells(Role role) const { return cells_[role]; }
  /// The box of a branch's sweep that falls in some cells. It may be empty.
  Box box_of(const Branch& branch, const Box& cells) const;
  /// The branches' work on a block of so many cells, on average.
  double seconds(const Shape& cells) const;
  /// Tells the branches how the pass that ends in this is cut, and gives them their share of the memory.
  void settle(Pass& shared, Index sinks_at_once);

  void run(Context& /*context*/, const Call& /*call*/) const override {}
  Box input_box(const Box& out) const override;
  Order input_order(Backend /*backend*/, const Order& /*at_hand*/) const override {
    return branches_.front().plan.request.in_order;
  }
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override;

 private:
  /// The most that so many cells can hold.
  Box largest_box(const Branch& branch, const Shape& cells) const;

  std::vector<Branch> branches_;
  PerRole<Cells> cells_;
};

}  // namespace framepipe
