// The stretches of a series, and the outputs that their results are shared out to.
#pragma once

#include <deque>

#include "pipeline/batch/paths.hpp"
#include "pipeline/batch/stretch_plan.hpp"

namespace framepipe {

/// What one output holds of one stretch's result.
struct Share {
  const StretchPlan* plan = nullptr;
  Range pieces;  ///< Of that stretch.
  Range points;
  Index at = 0;  ///< The place of the first point in the output.
};

/// The inputs that an output depends on.
struct Reach {
  Range parts;
  // Whether it would depend on inputs before or after the series, if there were any.
  bool beyond_start = false;
  bool beyond_end = false;
  bool needs_deleted = false;  ///< Whether it depends on samples of the series' `past`.
};

class SeriesPlan {
 public:
  /// `longest` is the length of the longest stretch in the whole recording.
  SeriesPlan(const Config& config, const Series& series, const PathPattern& output, Index longest);

  const Series& series() const { return series_; }
  const std::deque<StretchPlan>& stretches() const { return stretches_; }
  const StretchPlan& longest_stretch() const;

  /// Outputs are numbered like the parts. One for all parts is number 0.
  Index outputs() const { return std::ssize(shares_); }
  Range parts_of(Index output) const { return outputs() == 1 ? Range{0, series_.size()} : Range{output, output + 1}; }
  /// In order. Some may hold no point.
  const std::vector<Share>& shares(Index output) const { return shares_[static_cast<std::size_t>(output)]; }
  Index points(Index output) const { return shares(output).back().at + shares(output).back().points.size(); }
  /// If stages write tables: the output that holds them. They cover the whole series.
  std::optional<Index> table_holder() const { return table_holder_; }

  Reach reach(Index output) const;
  Lineage lineage(Index output) const;
  std::string path(Index output) const { return output_.for_input(series_.part(output).path); }
  /// For an output that has points.
  Target target(Index output, const Lineage& lineage) const;

 private:
  void map_time(bool continuous);
  void share_out(bool per_input);
  Digest digest_of_parts(Range parts) const;
  Digest digest_of_shares(Index output) const;
  std::vector<std::string> files_behind(Index output) const;

  const Series& series_;
  const PathPattern& output_;
  std::deque<StretchPlan> stretches_;
  std::vector<std::vector<Share>> shares_;
  std::optional<Index> table_holder_;
  std::vector<std::string> one_per_audience_;  ///< Of the files of a long series.
  bool pointwise_ = true;
  Digest settings_ = 0;
  Digest stages_ = 0;
  std::vector<Digest> part_sums_{0};  ///< Entry i sums the digests of the parts before i, each with its place.
};

}  // namespace framepipe
