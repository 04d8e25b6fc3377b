#include "pipeline/config/text_file.hpp"

#include <endian.h>
#include <fmt/core.h>
#include <utf8.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"

namespace framepipe {
namespace {

using namespace std::string_view_literals;

/// yaml-cpp decodes UTF-16 but does not show the text, and unchecked it drops stages in silence: after a quote that is
/// never closed, or a comment that ends in a lone CR.
std::string to_utf8(std::string_view bytes, const Location& start) {
  const bool big_endian = bytes.size() >= 2 && (bytes.starts_with("\xfe\xff") || bytes[0] == 0);
  const bool little_endian = bytes.size() >= 2 && (bytes.starts_with("\xff\xfe") || bytes[1] == 0);
  if (!big_endian && !little_endian) return std::string(bytes);
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), 2 * units.size());
  for (char16_t& unit : units) unit = big_endian ? be16toh(unit) : le16toh(unit);
  try {
    return utf8::utf16to8(units);
  } catch (const utf8::exception&) {
    throw ConfigError(start, "the config is damaged UTF-16, or no text at all; save it as UTF-8");
  }
}

std::string with_line_feeds(std::string_view text) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") result += text[i] == '\r' ? '\n' : text[i];
  }
  return result;
}

void check_characters(std::string_view text, const std::shared_ptr<const Document>& document) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if (byte < 0x20 && byte != '\n' && byte != '\t') {
      throw ConfigError(location_at(text, i, document),
                        fmt::format("control character 0x{:02x}; a config is plain text in UTF-8 or UTF-16", byte));
    }
  }
}

void check_spaces(std::string_view text, const std::shared_ptr<const Document>& document) {
  for (std::size_t begin = 0; begin < text.size();) {
    const std::string_view line = text.substr(begin, text.find('\n', begin) - begin);
    const std::size_t content = line.find_first_not_of(" \t");
    if (content != std::string_view::npos && line[content] != '#') {
      if (line.find('\t') < content) {
        throw ConfigError(location_at(text, begin + line.find('\t'), document),
                          "this line is indented with a tab, which YAML forbids; use spaces");
      }
      if (const std::size_t colon = line.find(":\u00a0"); colon < line.find_first_of("#\"'")) {
        throw ConfigError(location_at(text, begin + colon + 1, document),
                          "a no-break space follows the colon; use a plain space");
      }
      if (line.substr(content).starts_with("\u00a0")) {
        throw ConfigError(location_at(text, begin + content, document),
                          "this line is indented with a no-break space, as text copied from a web page often is; "
                          "use plain spaces");
      }
    }
    begin += line.size() + 1;
  }
}

}  // namespace

Location location_at(std::string_view text, std::size_t offset, const std::shared_ptr<const Document>& document) {
  const std::string_view before = text.substr(0, offset);
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  const auto starts_character = [](char c) { return (static_cast<unsigned char>(c) & 0xc0U) != 0x80; };
  return {document, static_cast<int>(std::count(before.begin(), before.end(), '\n')) + 1,
          static_cast<int>(std::count_if(line.begin(), line.end(), starts_character)) + 1};
}

std::string decode_config(std::string_view bytes, const std::shared_ptr<const Document>& document) {
  const Location start{document, 1, 1};
  if (bytes.starts_with("\x89HDF") || bytes.starts_with("MATLAB 7.3")) {
    throw ConfigError(start, "this is an HDF5 file, not a config; the order is: framepipe run CONFIG INPUT -o OUTPUT");
  }
  if (bytes.size() > most_config_bytes) {
    throw ConfigError(start, fmt::format("the config is larger than the limit of {}; keep long lists in an HDF5 file "
                                         "and write {{dataset: PATH, file: FILE}}",
                                         format_bytes(most_config_bytes)));
  }
  if (bytes.starts_with("\xff\xfe\0\0"sv) || bytes.starts_with("\0\0\xfe\xff"sv)) {
    throw ConfigError(start, "the config is in UTF-32; save it as UTF-8");
  }
  std::string text = with_line_feeds(to_utf8(bytes, start));
  while (text.starts_with("\ufeff")) text.erase(0, 3);
  check_characters(text, document);
  check_spaces(text, document);
  return text;
}

}  // namespace framepipe
