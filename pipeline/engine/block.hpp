// Takes one block through the steps of a pass, in a lane's memory.
#pragma once

#include "pipeline/engine/call.hpp"
#include "pipeline/engine/lane.hpp"
#include "pipeline/engine/tiles.hpp"

namespace framepipe {

/// What the blocks of a strip share, with one entry per step of the pass; null where a step has none.
struct Shared {
  std::vector<std::byte*> states;
  std::vector<Box> lines;  ///< Of the step's input, that have those states.
  std::vector<Observer*> observers;
};

/// Serves one lane during one sweep.
class BlockRunner {
 public:
  /// Runs the first `steps` of the pass. Without `timed`, GPU work is only queued.
  BlockRunner(const Plan& plan, const Pass& pass, std::size_t steps, Lane& lane, const Shared& shared, const Site& site,
              bool timed);

  /// Lays out the buffers for a block, and returns the place for its input unless that is already in memory.
  /// The result goes straight to `destination`, if that is given and can take it.
  View prepare(std::vector<Slot> slots, const Box& wanted, const std::optional<View>& destination);
  const Box& input_box() const { return input_box_; }

  Block run(Block block);
  /// Hands a result to the step after the last one that ran.
  void gather(const Block& block, const Box& own, int round);

 private:
  Block run_group(const Group& group, const Block& in, const View& out);
  Block run_tiled(const Group& group, const Block& in, const View& out, const Site& site);
  Site site_of(std::size_t step, const Block& input) const { return {site_.lookout, site_.tally, step, &input, step}; }
  /// Shares out tiles among as many threads as there is memory for.
  void for_each_tile(const Tiling& tiles, Index bytes_each, FunctionRef<void(Context&, const Box&)> task);

  const Plan& plan_;
  const Pass& pass_;
  Steps steps_;
  Lane& lane_;
  const Shared& shared_;
  Site site_;
  bool timed_;

  Box wanted_;
  Box input_box_;
  std::vector<Slot> slots_;
  std::vector<Group> groups_;
  std::vector<Shape> grouped_for_;
  std::vector<View> outputs_;  ///< One per group.
  std::optional<ScratchScope> buffers_;
};

}  // namespace framepipe
