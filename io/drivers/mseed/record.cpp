#include "io/drivers/mseed/record.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>

#include "io/array/bytes.hpp"
#include "io/array/codecs.hpp"
#include "io/drivers/day_time.hpp"
#include "io/drivers/fields.hpp"
#include "io/drivers/mseed/steim.hpp"

namespace framepipe::mseed {
namespace {

using std::int16_t;
using std::uint16_t;
using std::uint32_t;
using std::uint8_t;

constexpr Index fixed_bytes = 48;
constexpr Index third_fixed_bytes = 40;
constexpr Index checksum_at = 28;
constexpr std::string_view third_mark = "MS\3";

bool has_number(std::string_view bytes) {
  return bytes.size() >= 8 && std::all_of(bytes.begin(), bytes.begin() + 6,
                                          [](char c) { return (c >= '0' && c <= '9') || c == ' ' || c == '\0'; });
}

bool is_of_kind(std::string_view bytes, std::string_view kinds) {
  return has_number(bytes) && kinds.find(bytes[6]) != std::string_view::npos &&
         (bytes[7] == ' ' || bytes[7] == '\0' || bytes[7] == '*');
}

/// 0 if there is none.
int number_in(std::string_view field) {
  field.remove_prefix(std::min(field.find_first_not_of(' '), field.size()));
  int number = 0;
  std::from_chars(field.data(), field.data() + field.size(), number);
  return number;
}

/// The old networks' words of a mantissa and a gain.
bool is_gain_ranged(int coding) {
  return coding == geoscope3 || coding == geoscope4 || coding == cdsn || coding == sro;
}

Index stored_bytes(int coding) { return is_gain_ranged(coding) ? 2 : bytes_of(scalar_of(coding).value_or(Scalar::u8)); }

/// A float32 holds each exactly.
float gain_ranged_value(int coding, int word) {
  constexpr std::array cdsn_exponents{0, 2, 4, 7};
  const int mantissa = word & 0xfff;
  switch (coding) {
    case cdsn: return std::ldexp(static_cast<float>((word & 0x3fff) - 0x1fff), cdsn_exponents.begin()[word >> 14]);
    case sro: return std::ldexp(static_cast<float>((mantissa ^ 0x800) - 0x800), 10 - (word >> 12));
    default: return std::ldexp(static_cast<float>(mantissa - 0x800), -(word >> 12 & (coding == geoscope3 ? 7 : 15)));
  }
}

double nominal_rate(int factor, int multiplier) {
  const double rate = factor < 0 ? -1.0 / factor : factor;
  return multiplier < 0 ? rate / -multiplier : rate * std::max(multiplier, 1);
}

/// It does without `Fields`, whose copy of the path would cost an allocation for each record.
class Parser {
 public:
  Parser(std::string_view bytes, const std::string& path, Index offset) : bytes_(bytes), path_(path), offset_(offset) {}

  std::optional<Record> second_version() {
    if (!holds(fixed_bytes)) return std::nullopt;
    // Only one byte order makes a date.
    const auto is_date = [&] {
      return at<uint16_t>(20) >= 1900 && at<uint16_t>(20) <= 2100 && at<uint16_t>(22) - 1U < 366;
    };
    big_endian_ = true;
    big_endian_ = is_date();
    Record record{.version = 2,
                  .source = bytes_.substr(8, 12),
                  .start = start(20, std::int64_t{at<uint16_t>(28)} * 100'000),
                  .resolution = 1e-4,
                  .rate = nominal_rate(at<int16_t>(32), at<int16_t>(34)),
                  .samples = at<uint16_t>(30)};
    constexpr unsigned corrected = 2;
    if ((at<uint8_t>(36) & corrected) == 0) record.start += std::int64_t{at<std::int32_t>(40)} * 100'000;
    if (!read_blockettes(record)) return std::nullopt;
    if (record.bytes == 0) {
      refuse_unsupported(path_, "a SEED record without blockette 1000", "Convert the file to miniSEED.");
    }
    return with_payload(record, std::min<Index>(at<uint16_t>(44), record.bytes));
  }

  std::optional<Record> third_version() {
    if (!holds(third_fixed_bytes + at<uint8_t>(33))) return std::nullopt;
    const auto rate = at<double>(16);
    const Index begin = third_fixed_bytes + at<uint8_t>(33) + at<uint16_t>(34);
    const int coding = at<uint8_t>(15);
    const Record record{.bytes = begin + at<uint32_t>(36),
                        .version = 3,
                        .source = bytes_.substr(third_fixed_bytes, at<uint8_t>(33)),
                        .start = start(8, at<uint32_t>(4)),
                        .resolution = 1e-9,
                        .rate = rate < 0 ? -1 / rate : rate,
                        .samples = at<uint32_t>(24),
                        .coding = coding,
                        .big_endian = coding == steim1 || coding == steim2};
    if (record.bytes > most_record_bytes) refuse("is longer than 1 MiB");
    return with_payload(record, begin);
  }

  [[noreturn]] void refuse(const char* problem) const {
    refuse_damaged(path_, fmt::format("the record at byte {} {}", offset_, problem));
  }

 private:
  bool holds(Index bytes) const { return bytes <= std::ssize(bytes_); }

  template <class Number>
  Number at(Index offset) const {
    std::array<char, sizeof(Number)> stored{};
    std::memcpy(stored.data(), bytes_.data() + offset, sizeof stored);
    if (big_endian_) std::ranges::reverse(stored);
    return std::bit_cast<Number>(stored);
  }

  std::int64_t start(Index offset, std::int64_t nanosecond) const {
    const DayTime time{at<uint16_t>(offset),    at<uint16_t>(offset + 2), at<uint8_t>(offset + 4),
                       at<uint8_t>(offset + 5), at<uint8_t>(offset + 6),  nanosecond};
    const std::optional<std::int64_t> instant = time.nanoseconds();
    if (!instant) refuse("has no possible start time");
    return instant.value_or(0);
  }

  /// False if the bytes end inside them.
  bool read_blockettes(Record& record) const {
    Index earliest = fixed_bytes;
    for (Index place = at<uint16_t>(46); place != 0; place = at<uint16_t>(place + 2)) {
      if (place < earliest || (record.bytes > 0 && place + 4 > record.bytes)) refuse("has misplaced blockettes");
      if (!holds(place + 8)) return false;
      earliest = place + 4;
      const int type = at<uint16_t>(place);
      if (type == exact_rate && at<float>(place + 4) > 0) record.rate = at<float>(place + 4);
      if (type == extension) {
        record.start += std::int64_t{at<std::int8_t>(place + 5)} * 1000;
        record.resolution = 1e-6;
      }
      if (type == opaque) {
        const std::string_view all = bytes_.substr(static_cast<std::size_t>(place), at<uint16_t>(place + 4));
        record.opaque_data = all.substr(std::min<std::size_t>(15, all.size()));
      }
      if (type != data_only) continue;
      const int exponent = at<uint8_t>(place + 6);
      if (exponent < 6 || exponent > 20) refuse("has an impossible length");
      record.coding = at<uint8_t>(place + 4);
      record.big_endian = at<uint8_t>(place + 5) != 0;
      record.bytes = Index{1} << exponent;
    }
    return true;
  }

  Record with_payload(Record record, Index begin) const {
    record.whole = bytes_.substr(0, static_cast<std::size_t>(record.bytes));
    record.payload = record.whole.substr(std::min(static_cast<std::size_t>(begin), record.whole.size()));
    if (!record.is_series()) return record;
    if (!std::isnormal(record.rate) || record.rate > 1e9 || record.rate < 1e-9) refuse("has an impossible rate");
    const std::optional<Scalar> scalar = scalar_of(record.coding);
    const bool packed = record.coding == steim1 || record.coding == steim2;
    const Index room = record.bytes - begin;
    const Index most = packed   ? room / 4 * most_steim_differences
                       : scalar ? room / stored_bytes(record.coding)
                                : record.samples;
    if (record.samples > (begin < third_fixed_bytes ? 0 : most)) refuse("counts more samples than it can hold");
    return record;
  }

  std::string_view bytes_;
  const std::string& path_;
  Index offset_;
  bool big_endian_ = false;
};

bool checksum_holds(std::string_view record) {
  constexpr std::uint32_t zero = 0;
  std::uint32_t stored = 0;
  std::memcpy(&stored, record.data() + checksum_at, sizeof stored);
  const std::string_view rest = record.substr(checksum_at + sizeof stored);
  return stored ==
         crc32c(rest.data(), std::ssize(rest), crc32c(&zero, sizeof zero, crc32c(record.data(), checksum_at)));
}

}  // namespace

bool begins_record(std::string_view bytes) {
  if (bytes.starts_with(third_mark) || control_record_bytes(bytes) > 0) return true;
  const auto below = [&](std::size_t at, unsigned limit) { return static_cast<uint8_t>(bytes[at]) < limit; };
  return std::ssize(bytes) >= fixed_bytes && is_of_kind(bytes, "DRQM") && below(24, 24) && below(25, 60) &&
         below(26, 61);
}

std::optional<Record> parse_record(std::string_view bytes, Index control_bytes, const std::string& path, Index offset) {
  Parser parser(bytes, path, offset);
  if (std::ssize(bytes) < third_fixed_bytes) return std::nullopt;
  if (bytes.starts_with(third_mark)) return parser.third_version();
  if (is_of_kind(bytes, "DRQM")) return parser.second_version();
  const bool is_control = control_bytes > 0 && is_of_kind(bytes, "VAST");
  const std::string_view rest = bytes.substr(6, third_fixed_bytes - 6);
  const bool is_padding =
      has_number(bytes) && rest.find_first_not_of(rest[0] == ' ' ? ' ' : '\0') == std::string_view::npos;
  if (!is_control && !is_padding) parser.refuse("does not begin like one of miniSEED");
  return Record{is_control ? control_bytes : least_record_bytes};
}

Index control_record_bytes(std::string_view head) {
  if (!is_of_kind(head, "V")) return 0;
  // Its blockettes are text, and each begins with its type and its length.
  for (head.remove_prefix(8); head.size() >= 13;) {
    const int type = number_in(head.substr(0, 3));
    const int exponent = number_in(head.substr(11, 2));
    if (type == 5 || type == 8 || type == 10) return exponent >= 7 && exponent <= 20 ? Index{1} << exponent : 0;
    const int length = number_in(head.substr(3, 4));
    if (length < 7) break;
    head.remove_prefix(std::min(static_cast<std::size_t>(length), head.size()));
  }
  return 0;
}

std::string channel_name(std::string_view source, int version) {
  if (version == 2) {
    std::string name =
        fmt::format("{}.{}.{}.{}", source.substr(10), source.substr(0, 5), source.substr(5, 2), source.substr(7, 3));
    std::erase_if(name, [](char c) { return c == ' ' || c == '\0'; });
    return name;
  }
  // "FDSN:NET_STA_LOC_B_H_Z"
  if (!source.starts_with("FDSN:")) return std::string(source);
  std::string name;
  int parts = 0;
  for (const char c : source.substr(5)) {
    if (c != '_' || ++parts <= 3) name += c == '_' ? '.' : c;
  }
  return name;
}

std::optional<Scalar> scalar_of(int coding) {
  switch (coding) {
    case int16:
    case dwwssn: return Scalar::i16;
    case int32:
    case steim1:
    case steim2: return Scalar::i32;
    case float32: return Scalar::f32;
    case float64: return Scalar::f64;
    default: return is_gain_ranged(coding) ? std::optional(Scalar::f32) : std::nullopt;
  }
}

std::string coding_name(int coding) {
  const char* name = coding == 2 ? "int24" : coding == 12 ? "GEOSCOPE 24" : coding == 19 ? "Steim 3" : "unknown";
  return fmt::format("{} ({})", coding, name);
}

bool decode(const Record& record, std::byte* into) {
  if (record.version == 3 && !checksum_holds(record.whole)) return false;
  if (record.coding == steim1 || record.coding == steim2) {
    return decode_steim(record.payload, record.coding == steim2, record.big_endian,
                        reinterpret_cast<std::int32_t*>(into), record.samples);
  }
  const Index item_bytes = stored_bytes(record.coding);
  copy_numbers(reinterpret_cast<const std::byte*>(record.payload.data()), into, record.samples, item_bytes,
               record.big_endian);
  for (Index i = is_gain_ranged(record.coding) ? record.samples : 0; i-- > 0;) {
    uint16_t word = 0;
    std::memcpy(&word, into + 2 * i, sizeof word);
    const float value = gain_ranged_value(record.coding, word);
    std::memcpy(into + 4 * i, &value, sizeof value);
  }
  return true;
}

}  // namespace framepipe::mseed
