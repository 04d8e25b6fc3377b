// Where the operations of several jobs are divided into a trunk, which runs once, and a branch for each.
#pragma once

#include <span>

#include "pipeline/engine/plan.hpp"

namespace framepipe {

struct Division {
  std::shared_ptr<const Request> trunk;
  std::vector<Request> branches;
  Role time = Role::sample;  ///< Of the trunk's result.
  bool observes = false;     ///< Whether the trunk makes a table.
};

/// The divisions that are worth planning, for jobs whose first `shared[job]` operations are alike. The first shares
/// them all. A second leaves the last few to each branch, if that is less work: they may fuse with the branch's own, or
/// be needed for only a small part of the array.
std::vector<Division> divisions_of(std::span<const Request> jobs, std::span<const std::ptrdiff_t> shared);

}  // namespace framepipe
