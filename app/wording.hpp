// Puts what the library reports into the command's words.
#pragma once

#include "base/setting.hpp"
#include "pipeline/failure.hpp"

namespace framepipe {

/// Settings as flags.
extern const Wording command_wording;

/// The message with its input, after the program's name unless it starts with a location.
std::string failure_line(const Error& error);

/// "300 vectors x 4096 samples, float32".
std::string shape_and_type(const Outcome& outcome);

}  // namespace framepipe
