// One record of miniSEED 2 or 3.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/type.hpp"

namespace framepipe::mseed {

/// Nothing is shorter, and padding comes in pieces of this size.
inline constexpr Index least_record_bytes = 128;
inline constexpr Index most_record_bytes = Index{1} << 20;

// Blockettes.
inline constexpr int exact_rate = 100;
inline constexpr int data_only = 1000;
inline constexpr int extension = 1001;
inline constexpr int opaque = 2000;

enum Coding : std::uint8_t {
  text = 0,
  int16 = 1,
  int32 = 3,
  float32 = 4,
  float64 = 5,
  steim1 = 10,
  steim2 = 11,
  geoscope3 = 13,
  geoscope4 = 14,
  cdsn = 16,
  sro = 30,
  dwwssn = 32
};

/// Its texts lie in the bytes that it was parsed from.
struct Record {
  Index bytes = 0;
  int version = 0;          ///< 0 for padding, and for the control records of a full SEED volume.
  std::string_view source;  ///< As stored. `channel_name` makes it readable.
  std::int64_t start = 0;   ///< Nanoseconds since 1970.
  double resolution = 0;    ///< Of the start, in seconds.
  double rate = 0;
  Index samples = 0;
  int coding = text;
  bool big_endian = true;  ///< Of the samples.
  std::string_view whole;  ///< As much of it as those bytes hold.
  std::string_view payload;
  std::string_view opaque_data;  ///< With its header's fields.

  bool is_whole() const { return std::ssize(whole) == bytes; }
  bool is_series() const { return version > 0 && coding != text && rate > 0; }
};

bool begins_record(std::string_view bytes);

/// The record at the start of `bytes`; nothing if they end inside its header. `control_bytes` is the length of a
/// volume's control records. Throws RunError, which names `path` and `offset`, for what is no record.
std::optional<Record> parse_record(std::string_view bytes, Index control_bytes, const std::string& path, Index offset);

/// That of the volume which begins with `head`.
Index control_record_bytes(std::string_view head);

/// "NET.STA.LOC.CHA".
std::string channel_name(std::string_view source, int version);

/// What a coding decodes to; nothing if it cannot be decoded.
std::optional<Scalar> scalar_of(int coding);
std::string coding_name(int coding);

/// Stores all samples of a whole record that `scalar_of` knows. False if they are damaged.
bool decode(const Record& record, std::byte* into);

}  // namespace framepipe::mseed
