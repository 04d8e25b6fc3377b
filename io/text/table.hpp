// A column of numbers from a text table, as spreadsheets and instruments save them.
#pragma once

#include <string>

#include "io/input.hpp"

namespace framepipe {

/// `column` is a name, or a number from 1. Throws UsageError, with the line, for whatever is no number or in doubt.
StoredValue read_column(const std::string& path, const std::string& column);

}  // namespace framepipe
