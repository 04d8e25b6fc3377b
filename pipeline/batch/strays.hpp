// Finds the files among a recording's inputs that only repeat another.
#pragma once

#include "pipeline/batch/part.hpp"

namespace framepipe {

struct Stray {
  std::string path;
  std::string original;
  bool link = false;
};

/// Takes links and copies out of `parts`, and marks the odd names. Of equal files, the one whose name fits stays.
std::vector<Stray> set_aside_strays(std::vector<Part>& parts);

}  // namespace framepipe
