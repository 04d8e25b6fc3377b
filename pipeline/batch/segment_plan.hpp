// The chain for one segment of a continuous recording, and the outputs that its result is shared out to.
#pragma once

#include "pipeline/batch/runner.hpp"
#include "pipeline/batch/timeline.hpp"

namespace framepipe {

class SegmentPlan {
 public:
  /// Values that the stages take from the input come from the segment's first file.
  SegmentPlan(const Config& config, const Segment& segment, const PathPattern& output);

  const Chain& chain() const { return recipe_.chain; }
  Chain exact_chain() const;
  /// Whether a stage writes tables, which need the whole segment in one run.
  bool has_tables() const { return has_tables_; }

  /// Outputs are numbered like the segment's parts. A single output is number 0.
  Role role() const { return role_; }
  Range points(Index output) const { return points_[static_cast<std::size_t>(output)]; }
  /// The part of the result that outputs `first` to `last` hold.
  Box box(Index first, Index last) const;
  /// The parts that an output depends on.
  Range needed_parts(Index output) const;
  Target target(Index output) const;

 private:
  Recipe plan(const Signal& signal, Fingerprint& used, std::optional<Scalar> precision = {}) const;
  Signal signal_of(Index output) const;
  std::string fingerprint_of(Index output, const Signal& signal) const;

  const Config& config_;
  const Segment& segment_;
  const PathPattern& output_;
  Fingerprint common_;
  Recipe recipe_;
  bool has_tables_ = false;
  Role role_ = Role::sample;
  std::vector<Range> points_;
  std::vector<std::uint64_t> file_sums_;  ///< Entry i sums the fingerprints of the parts before i.
};

}  // namespace framepipe
