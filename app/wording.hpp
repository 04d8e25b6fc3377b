// Puts what the library reports into the command's words.
#pragma once

#include "base/setting.hpp"
#include "include/framepipe/framepipe.hpp"

namespace framepipe {

/// Settings as flags.
extern const Wording command_wording;

/// The message, naming its input. A config's location stays in front, where editors look for it.
std::string failure_text(const Error& error);
/// Likewise, after the program's name unless it starts with a location.
std::string failure_line(const Error& error);

/// A note or a warning, naming its input.
std::string remark_text(const std::string& input, const std::string& text);

/// "300 vectors x 4096 samples, float32".
std::string shape_and_type(const Outcome& outcome);

}  // namespace framepipe
