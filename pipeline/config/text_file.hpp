// Turns a config's bytes, as any editor saves them, into text that the YAML parser reads safely.
#pragma once

#include <string>
#include <string_view>

#include "pipeline/config/node.hpp"

namespace framepipe {

inline constexpr std::size_t most_config_bytes = std::size_t{2} << 20U;

/// UTF-8 with LF line ends and no byte-order mark. Refuses binary files, and indents that only look like spaces.
std::string decode_config(std::string_view bytes, const std::shared_ptr<const Document>& document);

/// The line and column, in characters, of a byte of `text`.
Location location_at(std::string_view text, std::size_t offset, const std::shared_ptr<const Document>& document);

}  // namespace framepipe
