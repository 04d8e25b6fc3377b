// The text headers of a SEG-Y output, which also hold its fingerprint.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "io/posix.hpp"

namespace framepipe::segy {

/// In EBCDIC: the main header, then as many extended ones as the fingerprint needs.
std::string format_texts(const std::array<std::string, 3>& description, const std::string& fingerprint, int version);

std::optional<std::string> read_fingerprint(const OpenFile& file);

}  // namespace framepipe::segy
