// The channels of a miniSEED file as one array, from the earliest sample to the latest.
#pragma once

#include "io/array/reader.hpp"
#include "io/drivers/mseed/index.hpp"

namespace framepipe::mseed {

/// Channels of one rate on one grid. Each span's `start` is the place of its first sample, and they rise.
struct Grid {
  std::vector<std::vector<Span>> rows;
  std::int64_t start_time = 0;
  double rate = 0;
  Scalar stored = Scalar::i32;
  Index samples = 0;
  Index missing = 0;      ///< Samples, of all rows.
  Index overlapping = 0;  ///< Those that were left out, since an earlier record has their place.
};

/// Puts each span at the nearest sample. Throws RunError if there are no samples, or too many.
Grid place_channels(std::vector<Channel> channels, const std::string& path);

/// Its type is `stored`, or one with NaN if samples are missing.
ReaderPointer grid_array(Grid grid, OpenFile file);

}  // namespace framepipe::mseed
