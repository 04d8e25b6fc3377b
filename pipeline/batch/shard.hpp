// One process's share of a batch. Shards never talk to each other: each works its share out from the same list.
#pragma once

#include <string>

#include "base/shape.hpp"

namespace framepipe {

struct Shard {
  Index index = 0;
  Index count = 1;
  Index local_rank = 0;  ///< Among the processes on this machine; chooses the GPU.

  /// Consecutive items, so that a continuous recording has few margins to read twice.
  Range share(Index items) const { return {ceil_div(items * index, count), ceil_div(items * (index + 1), count)}; }
};

/// "I/N", or "auto" for what MPI or Slurm put in the environment. Throws UsageError.
Shard parse_shard(const std::string& text);

}  // namespace framepipe
