// What a run makes besides samples.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/shape.hpp"
#include "base/type.hpp"

namespace framepipe {

/// A result beside the samples, such as a column of `stats` or `detect`.
struct SideArray {
  std::string group;
  std::string name;
  std::vector<Index> shape;
  Type type;
  std::vector<std::byte> bytes;
};

}  // namespace framepipe
