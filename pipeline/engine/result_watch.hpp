// Looks at a result on its way to the sink, for what tells of a mistake: nothing but zeros or missing values, or the
// traces of an overflow.
#pragma once

#include <atomic>
#include <span>

#include "kernels/arrays/arrays.hpp"
#include "pipeline/engine/engine.hpp"

namespace framepipe {

class ResultWatch final : public Sink {
 public:
  ResultWatch(Sink& sink, const Plan& plan, const Computation& job);

  void begin(const Shape& block, Index cache_bytes) override { sink_.begin(block, cache_bytes); }
  /// Throws RunError at an infinity.
  void write(const View& from) override;
  void commit(const std::vector<SideArray>& side_arrays) override { sink_.commit(side_arrays); }

  /// Of the numbers that `write` checks for overflow.
  Index spacing() const { return spacing_; }
  /// Like `write`, for a result of so many `values` that stays where it is.
  void see(const Findings& found, Index values);

  /// Adds any warnings. Throws RunError if the result has missing values that the input does not explain.
  void finish(RunResult& result) const;

 private:
  template <class Bits>
  void look_at(std::span<const Bits> numbers, Bits infinity);

  Sink& sink_;
  const Request& request_;
  const Encoding& encoding_;
  Scalar precision_;
  Index spacing_;  ///< Of the numbers that are checked for overflow; 0 for none.
  std::atomic<bool> zero_{false};
  std::atomic<bool> missing_{false};
  std::atomic<bool> proper_{false};
};

}  // namespace framepipe
