// The pictures that `output.plot` asks for. All of these do nothing without it.
#pragma once

#include "pipeline/batch/batch.hpp"

namespace framepipe {

std::string picture_of(const Config& config, const Target& target);

/// Refuses a picture that could not be written.
void check_picture(const Config& config, const RunOptions& options, const Target& target);

/// Draws an output that is `fresh`, or whose picture is absent or older than itself.
void draw_picture(const Config& config, const RunOptions& options, const Target& target, bool fresh);

void remove_picture(const Config& config, const RunOptions& options, const OutputName& name, const std::string& output);

}  // namespace framepipe
