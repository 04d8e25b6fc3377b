// Fusion on the CPU: neighbouring steps run one after the other on tiles that stay in a core's cache.
#pragma once

#include <string>

#include "pipeline/engine/trace.hpp"

namespace framepipe {

/// The steps first ... last - 1, run tile by tile.
struct Group {
  std::size_t first = 0;
  std::size_t last = 0;
  Shape tile;  ///< Of the last step's output.
  bool tiled = false;

  Steps of(Steps steps) const { return steps.subspan(first, last - first); }
  std::string name(Steps steps) const;
};

/// Covers the steps whose output is not empty. On the GPU each is a group of its own: its fusion made them one step.
std::vector<Group> group_steps(Steps steps, const std::vector<Slot>& slots, const Cut& cut, Backend backend,
                               bool fusion);

/// The tile for sharing out a step's gathering of `own`.
Shape gathering_tile(const Step& step, const Box& own);

/// Where a tile's states start among those of its block. Tiles are cut so that their states are consecutive.
Index state_offset(const Step& step, const Box& block, const Box& tile);

}  // namespace framepipe
