// The chunks of a WAV file: RIFF, its big-endian twin RIFX, and RF64.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/type.hpp"
#include "io/posix.hpp"

namespace framepipe {

struct WavHeader {
  Index rate = 0;
  Index channels = 0;
  Index sample_bytes = 0;
  bool is_float = false;
  bool big_endian = false;
  Index offset = 0;  ///< Of the samples.
  Index rows = 0;
  std::vector<std::string> notes;

  Index bytes() const { return rows * channels * sample_bytes; }
};

bool has_wav_mark(std::string_view head);

/// Throws RunError unless the file holds all its samples, as integers or floats.
WavHeader read_wav_header(const OpenFile& file);

/// All that comes before little-endian samples. `trailer_bytes` follow them.
std::string format_wav_header(const WavHeader& header, Index trailer_bytes);

/// What follows samples of an even size: padding to every other reader, which an editor drops.
std::string format_wav_trailer(const std::string& fingerprint);
std::optional<std::string> read_wav_fingerprint(const OpenFile& file);

}  // namespace framepipe
