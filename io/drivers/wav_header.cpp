#include "io/drivers/wav_header.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/drivers/fields.hpp"

namespace framepipe {
namespace {

constexpr Index no_size = 0xffffffff;
constexpr int integers = 1;
constexpr int floats = 3;
constexpr int extensible = 0xfffe;
constexpr int most_chunks = 10'000;
constexpr std::string_view fingerprint_mark = "framepipe ";

std::string coding_name(int tag) {
  switch (tag) {
    case 2:
    case 0x11: return "ADPCM";
    case 6: return "A-law";
    case 7: return "mu-law";
    case 0x31: return "GSM";
    case 0x55: return "MP3";
    default: return fmt::format("number {:#x}", tag);
  }
}

void read_format(const Fields& chunk, WavHeader& header) {
  int tag = chunk.at<std::uint16_t>(0);
  if (tag == extensible) tag = static_cast<int>(chunk.at<std::uint32_t>(24) & 0xffffU);
  if (tag != integers && tag != floats) {
    refuse_unsupported(chunk.path(), "the WAV codec " + coding_name(tag), "Convert the file to PCM or floats.");
  }
  header.is_float = tag == floats;
  header.channels = chunk.at<std::uint16_t>(2);
  header.rate = chunk.at<std::uint32_t>(4);
  const Index row_bytes = chunk.at<std::uint16_t>(12);
  const Index bits = chunk.at<std::uint16_t>(14);
  // Fewer bits than the bytes hold are the highest ones.
  header.sample_bytes = ceil_div(bits, 8);
  if (header.sample_bytes > 4 && header.sample_bytes < 8) {
    refuse_unsupported(chunk.path(), fmt::format("samples of {} bits", bits), "Convert the file to 32 or 64 bits.");
  }
  const bool known =
      header.sample_bytes == 4 || header.sample_bytes == 8 || (!header.is_float && bits > 0 && bits <= 24);
  if (!known || header.channels == 0 || row_bytes != header.channels * header.sample_bytes % 65536) {
    refuse_damaged(chunk.path(),
                   fmt::format("{} channels of {} bits make no rows of {} bytes", header.channels, bits, row_bytes));
  }
}

bool is_chunk_at(const OpenFile& file, Index offset, bool big_endian) {
  if (file.size() - offset < 8) return false;
  const std::string head = read_bytes(file, offset, 8, "a chunk");
  return std::all_of(head.begin(), head.begin() + 4, [](char c) { return c >= ' ' && c <= '~'; }) &&
         Fields(head, file.path, big_endian).at<std::uint32_t>(4) <= file.size() - offset - 8;
}

/// A recorder that streams, or that lost power, never goes back to state the size.
void count_rows(const OpenFile& file, Index bytes, WavHeader& header) {
  const Index row_bytes = header.channels * header.sample_bytes;
  if (bytes == no_size || (bytes == 0 && !is_chunk_at(file, header.offset, header.big_endian))) {
    header.rows = whole_rows(file, header.offset, row_bytes, "row");
    header.notes.emplace_back("the header states no size, so the samples are read to the end of the file");
    return;
  }
  require_bytes(file, header.offset, bytes, "its samples");
  if (bytes % row_bytes != 0) refuse_truncated(file.path, "its samples end inside a row");
  header.rows = bytes / row_bytes;
  array_bytes(file.path, {header.rows, header.channels}, header.sample_bytes);
  const Index end = header.offset + bytes;
  const Index rest = file.size() - end;
  if (rest > no_size) refuse_damaged(file.path, "it holds over 4 GiB more than its header states, as only RF64 could");
  if (rest >= 8 && !is_chunk_at(file, end + bytes % 2, header.big_endian) &&
      !is_chunk_at(file, end, header.big_endian)) {
    header.notes.push_back(fmt::format("{} bytes follow the samples that the header states, and are not read", rest));
  }
}

std::string little(Index number, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(number >> 8 * i & 255);
  return text;
}

std::string chunk(const char* name, const std::string& content) {
  return name + little(std::ssize(content), 4) + content;
}

}  // namespace

bool has_wav_mark(std::string_view head) {
  const std::string_view mark = head.substr(0, 4);
  return (mark == "RIFF" || mark == "RIFX" || mark == "RF64" || mark == "BW64") && head.size() >= 12 &&
         head.substr(8, 4) == "WAVE";
}

WavHeader read_wav_header(const OpenFile& file) {
  const std::string start = read_bytes(file, 0, 12, "its header");
  if (!has_wav_mark(start)) refuse_damaged(file.path, "it does not begin with the mark of a WAV file");
  WavHeader header{.big_endian = start.starts_with("RIFX"), .offset = 12};
  std::optional<Index> long_size;
  for (int i = 0; i < most_chunks; ++i) {
    const std::string head = read_bytes(file, header.offset, 8, "the chunk of its samples");
    const Index bytes = Fields(head, file.path, header.big_endian).at<std::uint32_t>(4);
    header.offset += 8;
    if (head.starts_with("data")) {
      if (header.channels == 0) refuse_damaged(file.path, "no format is stated before its samples");
      count_rows(file, bytes == no_size ? long_size.value_or(no_size) : bytes, header);
      return header;
    }
    if (head.starts_with("fmt ") || head.starts_with("ds64")) {
      const std::string content = read_bytes(file, header.offset, std::min<Index>(bytes, 40), "its format");
      const Fields fields(content, file.path, header.big_endian);
      head.starts_with("fmt ") ? read_format(fields, header) : void(long_size = fields.at<std::int64_t>(8));
    }
    header.offset += round_up(bytes, 2);
  }
  refuse_damaged(file.path, "no chunk holds samples");
}

std::string format_wav_header(const WavHeader& header, Index trailer_bytes) {
  const auto capped = [](Index number) { return little(std::min(number, no_size), 4); };
  const Index row_bytes = header.channels * header.sample_bytes;
  std::string chunks =
      chunk("fmt ", little(header.is_float ? floats : integers, 2) + little(header.channels, 2) +
                        little(header.rate, 4) + capped(header.rate * row_bytes) + little(row_bytes, 2) +
                        little(8 * header.sample_bytes, 2) + little(0, header.is_float ? 2 : 0));
  if (header.is_float) chunks += chunk("fact", capped(header.rows));
  const Index size = 4 + std::ssize(chunks) + 8 + header.bytes() + trailer_bytes;
  if (size < no_size) return "RIFF" + little(size, 4) + "WAVE" + chunks + "data" + little(header.bytes(), 4);
  constexpr Index sizes_bytes = 36;
  const std::string sizes =
      chunk("ds64", little(size + sizes_bytes, 8) + little(header.bytes(), 8) + little(header.rows, 8) + little(0, 4));
  return "RF64" + little(no_size, 4) + "WAVE" + sizes + chunks + "data" + little(no_size, 4);
}

std::string format_wav_trailer(const std::string& fingerprint) {
  std::string text = std::string(fingerprint_mark) + fingerprint;
  text.resize(text.size() + text.size() % 2);
  return chunk("JUNK", text);
}

std::optional<std::string> read_wav_fingerprint(const OpenFile& file) {
  const WavHeader header = read_wav_header(file);
  const Index begin = header.offset + header.bytes() + 8;
  const std::string text = read_bytes(file, begin, file.size() - begin, "a fingerprint");
  if (!text.starts_with(fingerprint_mark)) return std::nullopt;
  return text.substr(0, text.find('\0')).substr(fingerprint_mark.size());
}

}  // namespace framepipe
