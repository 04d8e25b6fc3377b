// Computes one output of a series into a sink, as a whole: the way of the library, and of chains with a tail.
#pragma once

#include "pipeline/batch/errand.hpp"
#include "pipeline/batch/tables.hpp"

namespace framepipe {

/// A part of a result, and where it goes.
struct WantedPart {
  Box wanted;
  Sink& sink;
  Encoding encoding;
  Access access;
  std::string scratch_folder;
};

/// Computes the wanted points of some shares, each stretch in a run of its own. `tables` may be null.
void compute_shares(const SeriesReading& from, const std::vector<Share>& shares, double input_bytes,
                    const WantedPart& to, Tables* tables);

/// Makes the outputs of a plan that has a tail.
class Tails {
 public:
  /// `outputs` are those that will be asked for.
  Tails(const SeriesReading& from, const std::vector<Index>& outputs);
  ~Tails();

  /// Returns the tail's tables.
  std::vector<SideArray> compute(Index output, const WantedPart& to);
  /// The stretch from which one run makes an output, or null. Only then is there an `errand`, which lacks its `done`.
  const StretchPlan* sole_stretch(Index output) const;
  std::unique_ptr<Errand> errand(Index output, const WantedPart& to);

 private:
  class Gathered;

  Line tail_of(Index output) const;
  std::optional<RunRecord> through_scratch(Index output, const Line& tail, const WantedPart& to);

  SeriesReading from_;
  std::vector<Share> shares_;
  double input_bytes_ = 0;
  bool shares_head_ = false;  ///< Whether the stages before the tail run once for all outputs.
  std::unique_ptr<Gathered> for_all_;
};

}  // namespace framepipe
