// An option in words: for messages, the history, help and the docs.
#pragma once

#include "pipeline/config/node.hpp"
#include "pipeline/options.hpp"

namespace framepipe {

/// The member's present value as a config would give it; null if it has none.
ConfigNode value_of(const Option& option);

enum class OptionKind : std::uint8_t {
  flag,
  integer,
  number,
  text,
  frequency,
  length,
  grid,
  numbers,
  complex_numbers,
  integers,
  lengths,
  texts,
  mapping,
  choice
};
OptionKind kind_of(const Option& option);

OptionTable parts_of(const Mapping& mapping);

/// Whether a bare number is a count of points.
bool takes_points(const Option& option);

/// "at least 1", "above 0 and at most 100"; empty without limits.
std::string range_text(const Option& option);

/// "number in m, above 0", "mean or median".
std::string type_text(const Option& option);

/// "4", "whole line", "required"; empty if the option may simply be absent.
std::string default_text(const Option& option);

}  // namespace framepipe
