// One process's share of a batch. Shards never talk to each other: each works its share out from the same list.
#pragma once

#include <string>

#include "base/shape.hpp"
#include "include/framepipe/framepipe.hpp"

namespace framepipe {

/// Consecutive items, so that a continuous recording has few margins to read twice.
inline Range share_of(const Shard& shard, Index items) {
  return {ceil_div(items * shard.index, shard.count), ceil_div(items * (shard.index + 1), shard.count)};
}

/// "I/N", or "auto" for what MPI or Slurm put in the environment. Throws UsageError.
Shard parse_shard(const std::string& text);

}  // namespace framepipe
