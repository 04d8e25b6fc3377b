// A series as one result. Nothing is filtered across a gap, so each stretch between two is computed on its own.
#pragma once

#include "pipeline/batch/tail.hpp"

namespace framepipe {

class Stretches {
 public:
  /// Both must outlive this.
  Stretches(const Config& config, const Series& series);

  /// Stands for the result where a batch would name a file.
  static const PathPattern& one_output();

  const Signal& signal() const { return signal_; }
  /// Those of the longest stretch.
  const Recipe& recipe() const { return with_tail_ ? *with_tail_ : plan_.longest_stretch().line().recipe; }
  const Chain& chain() const { return recipe().chain; }

  /// Reads from `series`, which is the planned one or a copy of it. Returns the tables of a whole result.
  std::vector<SideArray> compute(Executor& executor, const Series& series, const WantedPart& to) const;

 private:
  SeriesPlan plan_;
  std::optional<Recipe> with_tail_;
  Signal signal_;
};

}  // namespace framepipe
