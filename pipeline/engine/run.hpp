// Runs the passes of a plan.
#pragma once

#include "kernels/arrays/arrays.hpp"
#include "pipeline/engine/block.hpp"
#include "pipeline/engine/holder.hpp"

namespace framepipe {

/// Takes the blocks of a plan that forks, where they lie. Boxes are those of the plan's last operation.
class Outlet {
 public:
  virtual ~Outlet() = default;
  /// Both hold while blocks come.
  virtual void begin(Tally& tally, const Supply& supply) = 0;
  /// Whether some branches must see the blocks in order.
  virtual bool takes_turns() const = 0;
  virtual bool wants(const Box& box) const = 0;
  /// Called twice for each block: `in_turn` for those branches, and then for the others.
  virtual void take(const Box& box, const Block& block, Lane& lane, bool in_turn) = 0;
};

/// The two ends of a plan: a source and a sink, or, for a resident plan, two views in the back end's memory. If its
/// input has suspects, a resident plan needs the source too.
struct Ends {
  Source* source = nullptr;
  Sink* sink = nullptr;
  View input;
  Findings findings;  ///< In `input`.
  View output;
  std::string scratch_folder;
  std::shared_ptr<RoundingGauge> gauge;  ///< If set, it is shown every value that is encoded.
  Turnstile* reading = nullptr;          ///< Shared by the jobs that run at once.
  Outlet* outlet = nullptr;              ///< In place of the sink, if the plan forks.
};

/// Where the pass of that number puts its result.
std::unique_ptr<Holder> destination(const Plan& plan, std::size_t number, Context& context, const Ends& ends);

/// The passes from number `first` on.
RunResult run_passes(const Plan& plan, std::size_t first, std::unique_ptr<Holder> from, Crew& crew, const Ends& ends,
                     Tally& tally, const std::function<void(double)>& progress);

/// A resident plan is not timed step by step, and on the GPU its last work may still be queued on return.
RunResult run_plan(const Plan& plan, Crew& crew, const Ends& given, const std::function<void(double)>& progress);

}  // namespace framepipe
