#include "io/write/segy_text.hpp"

#include <fmt/core.h>

#include <charconv>

#include "io/drivers/fields.hpp"
#include "io/drivers/segy_fields.hpp"

namespace framepipe::segy {
namespace {

/// The printable characters of ASCII, from the blank on, in code page 037.
constexpr std::string_view ebcdic =
    "\x40\x5a\x7f\x7b\x5b\x6c\x50\x7d\x4d\x5d\x5c\x4e\x6b\x60\x4b\x61\xf0\xf1\xf2\xf3\xf4\xf5\xf6\xf7"
    "\xf8\xf9\x7a\x5e\x4c\x7e\x6e\x6f\x7c\xc1\xc2\xc3\xc4\xc5\xc6\xc7\xc8\xc9\xd1\xd2\xd3\xd4\xd5\xd6"
    "\xd7\xd8\xd9\xe2\xe3\xe4\xe5\xe6\xe7\xe8\xe9\xba\xe0\xbb\xb0\x6d\x79\x81\x82\x83\x84\x85\x86\x87"
    "\x88\x89\x91\x92\x93\x94\x95\x96\x97\x98\x99\xa2\xa3\xa4\xa5\xa6\xa7\xa8\xa9\xc0\x4f\xd0\xa1";

constexpr std::size_t card_bytes = 80;
constexpr std::size_t label_bytes = 4;
constexpr std::size_t card_room = card_bytes - label_bytes;
/// The cards before hold the description and the fingerprint's length. The standard takes the last two.
constexpr std::size_t first_free_card = 4;
constexpr std::size_t free_cards = 34;
constexpr std::string_view length_mark = "FRAMEPIPE FINGERPRINT OF LENGTH ";
constexpr std::string_view stanza = "((framepipe: fingerprint))";

std::string to_ebcdic(std::string text) {
  for (char& c : text) c = ebcdic[static_cast<std::size_t>((c < ' ' || c > '~' ? '?' : c) - ' ')];
  return text;
}

std::string from_ebcdic(std::string text) {
  for (char& c : text) c = static_cast<char>(' ' + std::min(ebcdic.find(c), ebcdic.size()));
  return text;
}

}  // namespace

std::string format_texts(const std::array<std::string, 3>& description, const std::string& fingerprint, int version) {
  std::string text;
  const auto add_card = [&](std::string_view content) {
    text += fmt::format("C{:2} {:76}", text.size() / card_bytes + 1, content.substr(0, card_room));
  };
  for (const std::string& line : description) add_card(line);
  add_card(fmt::format("{}{}", length_mark, fingerprint.size()));
  std::string_view rest = fingerprint;
  for (std::size_t card = 0; card < free_cards; ++card) {
    add_card(rest);
    rest.remove_prefix(std::min(card_room, rest.size()));
  }
  add_card(version == 1 ? "SEG Y REV1" : "SEG-Y_REV2.0");
  add_card("END TEXTUAL HEADER");
  if (!rest.empty()) text += fmt::format("{:80}{}", stanza, rest);
  text.resize(static_cast<std::size_t>(round_up(std::ssize(text), text_bytes)), ' ');
  return to_ebcdic(text);
}

std::optional<std::string> read_fingerprint(const OpenFile& file) {
  const std::string text = from_ebcdic(read_bytes(file, 0, text_bytes, "its text"));
  const auto card = [&](std::size_t number) {
    return std::string_view(text).substr(number * card_bytes + label_bytes, card_room);
  };
  const std::string_view stated = card(first_free_card - 1);
  if (!stated.starts_with(length_mark)) return std::nullopt;
  std::uint32_t length = 0;
  std::from_chars(stated.data() + length_mark.size(), stated.data() + stated.size(), length);
  std::string fingerprint;
  for (std::size_t number = 0; number < free_cards; ++number) fingerprint += card(first_free_card + number);
  const Index rest = std::max<Index>(Index{length} - std::ssize(fingerprint), 0);
  fingerprint += from_ebcdic(read_bytes(file, head_bytes + Index{card_bytes}, rest, "its further texts"));
  return fingerprint.substr(0, length);
}

}  // namespace framepipe::segy
