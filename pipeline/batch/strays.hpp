// Finds the files among a recording's inputs that only repeat another.
#pragma once

#include "pipeline/batch/part.hpp"

namespace framepipe {

struct Stray {
  std::string path;
  std::string original;
  bool link = false;
};

/// Whether a file is an extra in a run of names, as `p2_part.h5` between `p2.h5` and `p3.h5`. `paths` are in order.
bool is_named_after_neighbour(const std::vector<std::string>& paths, std::size_t place);

/// Takes links and copies out of `parts`, and marks the odd names. Of equal files, the one whose name fits stays.
std::vector<Stray> set_aside_strays(std::vector<Part>& parts);

}  // namespace framepipe
