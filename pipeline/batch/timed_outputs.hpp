#pragma once

#include "pipeline/batch/paths.hpp"

namespace framepipe {

/// The existing outputs of a pattern with {time}. They may be those of years, so they are listed once, and on demand.
class TimedOutputs {
 public:
  struct Entry {
    std::optional<std::int64_t> time;  ///< If the path tells it.
    std::string path;
  };

  explicit TimedOutputs(const PathPattern& pattern) : pattern_(pattern) {}

  /// In the order of their times.
  const std::vector<Entry>& all();
  /// The paths of those whose times lie in the range.
  std::vector<std::string> within(Range times);

 private:
  const PathPattern& pattern_;
  std::optional<std::vector<Entry>> all_;
};

}  // namespace framepipe
