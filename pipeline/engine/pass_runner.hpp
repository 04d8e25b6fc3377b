// Takes the blocks of one pass through its steps.
#pragma once

#include "pipeline/engine/block_queue.hpp"
#include "pipeline/engine/lookout.hpp"

namespace framepipe {

/// Those of a pass's steps, for one run.
class Observers {
 public:
  Observers(const Plan& plan, const Pass& pass);

  /// Null if the step has none.
  Observer* of(std::size_t step) const { return observers_[step].get(); }
  /// Throws if a table has outgrown the memory.
  void check() const;
  /// Adds their tables.
  void finish(std::vector<SideArray>& side_arrays);

 private:
  Steps steps_;
  Index limit_;
  std::vector<std::unique_ptr<Observer>> observers_;
};

/// Whether a step must see the blocks in order, even where none gathers.
bool takes_turns(const Plan& plan, const Pass& pass);

class PassRunner {
 public:
  PassRunner(const Plan& plan, const Pass& pass, Holder& from, Holder& to, const Observers& observers, const Ends& ends,
             Tally& tally, const EngineOptions& options);

  /// The whole pass.
  void run(Crew& crew, FunctionRef<void()> block_done);

  // A branch is handed the blocks of its one sweep instead. Each strip then has a runner of its own.
  void open_strip(Context& context, const Box& strip);
  void take(const Sweep& sweep, const Box& box, Lane& lane, Block given);
  void close_strip(Crew& crew, const Sweep& taken);

 private:
  /// One lane's work on one block.
  struct Turn {
    BlockQueue& queue;
    const BlockQueue::Ticket& ticket;
    Lane& lane;
    BlockRunner& runner;
  };

  void run_sweep(Crew& crew, const Sweep& sweep, int round, FunctionRef<void()> block_done);
  /// Returns whether the step asks for a round beyond those that it plans.
  bool end_round(Context& context, const Sweep& sweep, int round);
  std::optional<Role> role_to_halve(const Box& block) const;
  void run_block(const Sweep& sweep, int round, const Turn& turn);
  /// The branches work in the `side` lane, while the block stays in its own.
  void hand_on(const Sweep& sweep, const Turn& turn, Lane& side);
  Block compute(const Sweep& sweep, int round, const Turn& turn, const View& space);
  Suspects load(const Sweep& sweep, const Box& block, Lane& lane, const View& space);
  Box first_read(const Sweep& sweep, const Box& block, Box input) const;
  void store(const Block& block, Lane& lane);

  bool writes_pipe() const { return pass_.to == Place::outside && plan_.request.sink.sequential; }
  Index lanes_under_way() const { return Index{plan_.request.budget.jobs} * pass_.lanes; }

  const Plan& plan_;
  const Pass& pass_;
  Steps steps_;
  Holder& from_;
  Holder& to_;
  const Observers& observers_;
  Tally& tally_;
  Turnstile* reading_;
  Outlet* outlet_;
  Box strip_;
  std::vector<Memory> states_;
  Shared shared_;
  Recomputer recomputer_;
  Lookout lookout_;
  bool first_sweep_ = true;
};

}  // namespace framepipe
