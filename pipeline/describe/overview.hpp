// What `info` tells of an archive: its unbroken stretches, and what lies between them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "include/framepipe/framepipe.hpp"
#include "pipeline/batch/clock.hpp"
#include "pipeline/describe/json_text.hpp"

namespace framepipe {

struct Overview {
  struct Stretch {
    Moment start;
    Moment end;  ///< Of the sample after the last.
    Index files = 0;
    std::string first_file;
    std::string last_file;
    Shape shape;
    std::optional<double> rate;
    std::string break_before;
  };
  std::vector<Stretch> stretches;
  Report report;  ///< With the gaps, and the files that cannot be read.
};

/// Whether a path is a pattern, or a folder of recordings.
bool names_several(const std::string& path, bool raw);

Overview overview_of(const Config& config, const std::string& path);
Json overview_json(const Overview& overview);

}  // namespace framepipe
