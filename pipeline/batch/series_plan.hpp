// The stretches of a series, and the outputs that their results are shared out to.
#pragma once

#include "pipeline/batch/table_plan.hpp"

namespace framepipe {

/// The inputs that an output depends on.
struct Reach {
  Range parts;
  // Whether it would depend on inputs before or after its stretches, if there were any.
  bool beyond_start = false;
  bool beyond_end = false;
  bool needs_deleted = false;  ///< Whether it depends on samples of the series' `past`.
};

class SeriesPlan {
 public:
  /// `longest` is the length of the longest stretch in the whole recording. Throws NothingInLine.
  SeriesPlan(const Config& config, const Series& series, const PathPattern& output, Index longest);
  SeriesPlan(const SeriesPlan&) = delete;
  SeriesPlan& operator=(const SeriesPlan&) = delete;

  const Series& series() const { return series_; }
  /// Without those that a window in time leaves nothing of.
  const std::deque<StretchPlan>& stretches() const { return stretches_; }
  const StretchPlan& longest_stretch() const;
  /// For the user: what has no result, and why.
  const std::vector<Warning>& warnings() const { return warnings_; }

  bool by_clock() const { return every_ > 0; }
  std::int64_t every() const { return every_; }
  Index outputs() const { return std::ssize(cutouts_); }
  const Cutout& cutout(Index output) const { return cutouts_[static_cast<std::size_t>(output)]; }
  Range parts_of(Index output) const { return cutout(output).parts; }
  const std::vector<Share>& shares(Index output) const { return cutout(output).shares; }
  Index points(Index output) const { return cutout(output).points; }
  /// The outputs whose first input is among these parts.
  Range outputs_from(Range parts) const;
  /// If stages write tables: the output that holds them. They cover the whole series.
  std::optional<Index> table_holder() const { return table_holder_; }
  /// In its place under `output.tables`, where each output has its own.
  const TablePlan* tables() const { return tables_ ? &*tables_ : nullptr; }
  /// Takes it into the output's reach and lineage. Several threads may call for different outputs.
  void set_overhang(Index output, Overhang overhang) { overhangs_[static_cast<std::size_t>(output)] = overhang; }

  /// Whether the stretches' chains end before a stage that removes the time axis. That and the later ones are the
  /// tail, whose input is what an output's shares make together.
  bool has_tail() const { return tail_.has_value(); }
  Line tail(Index output, std::optional<Scalar> precision = {}) const;

  /// As in Recipe, with the tail.
  const ConfigNode& settings() const { return settings_; }
  /// As in Lineage.
  Digest settings_digest() const { return settings_digest_; }
  Reach reach(Index output) const;
  Lineage lineage(Index output) const;
  std::string path(Index output) const { return output_.path_of(cutout(output).name); }
  /// For an output that has points.
  Target target(Index output, const Lineage& lineage, bool only_tables = false) const;

 private:
  void plan_stretches(const StretchSetting& setting, const std::vector<Stretch>& stretches);
  /// The stages to plan for each stretch, given that one removes the time axis.
  Range head_before(const NoTimeAxis& error, const Chain& chain) const;
  void map_time();
  void cut();
  void drop_short_intervals();
  ConfigNode all_settings() const;
  std::vector<std::string> files_behind(Index output) const;

  // In series_lineage.cpp.
  void prepare_lineages(const std::vector<Stretch>& stretches);
  Digest digest_of_parts(Range parts) const;
  Needs needs(const Share& share, Overhang overhang) const;
  Reach reach(Index output, Overhang overhang) const;
  Digest digest_of_shares(Index output, Overhang overhang) const;
  bool is_pointwise() const;

  const Config& config_;
  const Series& series_;
  const PathPattern& output_;
  std::int64_t every_;
  std::deque<StretchPlan> stretches_;
  std::optional<Range> tail_;  ///< Its stages.
  std::vector<Cutout> cutouts_;
  std::vector<Warning> warnings_;
  std::optional<Index> table_holder_;
  std::optional<TablePlan> tables_;
  std::vector<std::string> one_per_audience_;  ///< Of the files of a long series.
  ConfigNode settings_;

  std::vector<Overhang> overhangs_;
  bool pointwise_ = true;
  Digest settings_digest_ = 0;
  Digest stages_digest_ = 0;
  std::vector<PartPlaces> places_;
  std::vector<Digest> part_sums_{0};  ///< Entry i sums the digests of the parts before i, each with its place.
};

}  // namespace framepipe
