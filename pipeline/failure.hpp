// Between what the layers below throw and the `Error` that callers see.
#pragma once

#include "base/function_ref.hpp"
#include "include/framepipe/framepipe.hpp"

namespace framepipe {

Error as_error(const std::exception& thrown, const std::string& input = {});

/// The message, naming its input. A config's location stays in front, where editors look for it.
std::string failure_text(const Error& error);
/// A note or a warning, naming its input.
std::string remark_text(const std::string& input, const std::string& text);

/// Whether every output failed over the config.
bool fits_no_input(const Report& report);

/// Throws the error of the first outcome that has one.
void throw_any_failure(const Report& report);

/// What `work` throws, unless that ends the whole batch.
std::exception_ptr failure_of(FunctionRef<void()> work);

}  // namespace framepipe
