// Between what the layers below throw and the `Error` that callers see.
#pragma once

#include "include/framepipe/framepipe.hpp"

namespace framepipe {

Error as_error(const std::exception& thrown, const std::string& input = {});

/// Throws the error of the first outcome that has one.
void throw_any_failure(const Report& report);

}  // namespace framepipe
