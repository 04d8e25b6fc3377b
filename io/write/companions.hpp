// Files that appear beside an output.
#pragma once

#include <string>

#include "base/function_ref.hpp"

namespace framepipe {

/// The user named only `path`, so no consent covers the file `beside` it: that must be absent or framepipe's.
void check_companion(const std::string& path, const std::string& beside, const char* what, FunctionRef<bool()> is_ours);

void remove_if_there(const std::string& path);

}  // namespace framepipe
