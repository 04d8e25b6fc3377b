// Finds the values at the far ends of gaps that reach beyond a block. Plans for clean data thus need no wider margins.
#pragma once

#include <map>
#include <mutex>

#include "kernels/missing/bridge.hpp"
#include "pipeline/engine/recompute.hpp"

namespace framepipe {

/// Serves one pass, from any thread.
class Lookout {
 public:
  explicit Lookout(Recomputer& recomputer) : recomputer_(recomputer) {}

  /// As `FindKnots`, in the input of the operation at `site`.
  std::vector<Knot> find(Context& context, const Site& site, const Operation& operation,
                         const std::vector<Position>& starts, bool forward);

 private:
  class Search;

  /// The stretches of one line that are known to have no values, so that none is searched twice.
  class EmptyStretches {
   public:
    void add(Range points);
    /// The nearest point from `point` on, or back, that may have a value.
    Index skip(Index point, bool forward) const;

   private:
    std::map<Index, Index> ends_;  ///< By their beginnings.
  };
  struct KnownLine {
    EmptyStretches empty;
    std::map<Index, Knot> knots;  ///< At the ends of those stretches, by their points.
  };
  using LineKey = std::array<Index, 3>;

  Recomputer& recomputer_;
  std::mutex mutex_;
  std::map<const Operation*, std::map<LineKey, KnownLine>> known_;
};

}  // namespace framepipe
