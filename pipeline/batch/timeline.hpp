// Puts the files of a continuous recording in order, and finds where it breaks between them.
#pragma once

#include <map>

#include "pipeline/batch/series.hpp"

namespace framepipe {

/// The place of each readable input in its recording, by name.
using Roster = std::map<std::string, Index>;

struct Timeline {
  std::vector<Series> series;
  std::vector<Gap> gaps;  ///< Gap i comes before series i + 1.
  Roster roster;

  Index longest_stretch() const;
};

/// `parts` are in name order. With `one_start_time`, their common start time is that of the first. With
/// `fills_gaps`, a series goes on across gaps and overlaps in time.
Timeline make_timeline(std::vector<Part> parts, bool one_start_time, bool fills_gaps = false);

}  // namespace framepipe
