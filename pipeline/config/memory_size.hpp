#pragma once

#include <string>

#include "base/shape.hpp"

namespace framepipe {

/// "512M", "1.5GiB". The prefixes are powers of 1024.
Index parse_memory(const std::string& text);

}  // namespace framepipe
