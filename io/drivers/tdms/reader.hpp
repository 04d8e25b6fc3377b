// Channels of a TDMS group as one array.
#pragma once

#include "io/array/reader.hpp"
#include "io/drivers/tdms/contents.hpp"

namespace framepipe::tdms {

struct Channels {
  ReaderPointer reader;
  bool time_major = false;  ///< The dimensions have the order in which most values are stored.
};

/// `channels` have values, and are in the order of the group whose `lanes` these are. Their type is one that holds all.
Channels channel_array(const OpenFile& file, const Lanes& lanes, const std::vector<const Object*>& channels,
                       ChunkCache& cache);

}  // namespace framepipe::tdms
