// The choice among the arrays of one container.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "io/input.hpp"

namespace framepipe {

using Datasets = std::vector<DatasetSummary>;

Datasets largest_first(Datasets datasets);

/// The first few for a message, each on a line of its own.
std::string listing(const Datasets& datasets);

/// The place of the one that is called `name`, slashes at its ends apart. Throws UsageError, which asks to set `key`.
std::size_t named_dataset(const std::string& path, const Datasets& datasets, const std::string& name,
                          const std::string& key = "input.dataset");

/// The place of the one that is `wanted`. Without a wish it is the first, with a note if there are others.
std::size_t wanted_or_first(const std::string& path, const Datasets& datasets, const std::string& wanted,
                            std::vector<std::string>& notes);

/// Throws unless the first of `datasets`, which are sorted, is by far the largest.
void require_clear_leader(const std::string& path, const Datasets& datasets);

}  // namespace framepipe
