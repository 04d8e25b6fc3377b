// Puts the files of a continuous recording in order, and finds where it breaks.
#pragma once

#include "pipeline/batch/batch.hpp"
#include "pipeline/batch/input.hpp"

namespace framepipe {

/// What is known of one file, which is closed again so that there may be thousands.
struct Part {
  Part(std::string file, Input input);

  std::string path;
  FileStamp stamp;
  Fingerprint files;
  ResolvedInput resolved;
  Signal signal;
  Decoding decoding;
  Access access;
  Index readable_run = 0;  ///< Differs between two parts if an unreadable file lies between them by name.
  Range samples;           ///< Within its segment.
};

/// Files that follow each other without a break.
struct Segment {
  std::vector<Part> parts;
  Signal signal;       ///< Of the parts joined.
  bool timed = false;  ///< Whether each part states its own start.

  /// The places in `parts` of those that hold any of the samples.
  Range parts_holding(Range samples) const;
};

struct Timeline {
  std::vector<Segment> segments;
  std::vector<Gap> gaps;  ///< Gap i follows segment i.
  std::vector<std::string> warnings;
};

/// `parts` are in name order. With `one_start_time`, their common start time is that of the first.
Timeline make_timeline(std::vector<Part> parts, bool one_start_time);

}  // namespace framepipe
