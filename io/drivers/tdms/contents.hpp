// Where the values of a TDMS file lie, from one walk over its segments.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/drivers/tdms/metadata.hpp"

namespace framepipe::tdms {

/// Values of neighbouring channels in evenly spaced chunks. Segments that repeat their layout make one run, so a file
/// needs few however long it is.
struct Run {
  Index first_sample = 0;
  Index samples = 0;  ///< Of each channel in each chunk.
  Index chunks = 1;
  Index offset = 0;  ///< This and the strides are in bytes.
  Index chunk_stride = 0;
  Index channel_stride = 0;
  Index sample_stride = 0;
  Type type;
  bool big_endian = false;
  int bit = -1;

  Index end() const { return first_sample + samples * chunks; }
  bool interleaved() const { return channel_stride < sample_stride; }
};

/// Some channels of a group, by their places, with their runs in the order of time.
using Lanes = std::map<std::pair<Index, Index>, std::vector<Run>>;

struct Contents {
  explicit Contents(const OpenFile& file);

  Metadata metadata;
  std::map<const Object*, Lanes> lanes;  ///< For each group.
  std::string cut;                       ///< Where a truncated file ends. Empty for a whole one.
};

}  // namespace framepipe::tdms
