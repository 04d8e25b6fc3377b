// What the plain layout says about its samples, in whichever container.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "base/coding.hpp"
#include "base/signal.hpp"

namespace framepipe {

struct Attribute {
  std::string name;
  std::variant<double, std::string, std::vector<double>> value;
};

/// Those of the samples, as docs/output.md lists them.
std::vector<Attribute> plain_attributes(const Signal& signal, const Encoding& encoding);

/// Whether the coordinates of an axis are stored beside the samples.
bool has_coordinates(const Axis& axis);

/// Roughly, of all that are.
Index coordinate_bytes(const Signal& signal);

}  // namespace framepipe
