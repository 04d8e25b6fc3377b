// Options from Python, and the tables that declare them.
#pragma once

#include "include/framepipe/framepipe.hpp"
#include "python/core/text.hpp"

namespace framepipe::python {

/// The values are bool, int, float, complex, str, or lists and dicts of those.
Options options_of(const nb::dict& plain);

/// As JSON: the stages with their options, and the keys of `input` and `output`.
std::string option_tables();

}  // namespace framepipe::python
